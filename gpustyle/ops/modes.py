"""Keeping a caller's global torch settings from changing the picture."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def plain_torch() -> Iterator[None]:
    """No gradients, full float32, and new tensors on the host. Coordinates and hashes cannot do with less."""
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        for matmul in (torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):  # type: ignore[attr-defined]
            if matmul.fp32_precision != "none":
                stack.enter_context(overridden(matmul, "fp32_precision", "ieee"))
        if torch.get_default_dtype() != torch.float32:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


@contextmanager
def overridden(backend: object, flag: str, value: object) -> Iterator[None]:
    """Only the thread that changes a flag puts it back, so two at once cannot leave it changed."""
    with ExitStack() as stack:
        if (before := getattr(backend, flag)) != value:
            setattr(backend, flag, value)
            stack.callback(setattr, backend, flag, before)
        yield
