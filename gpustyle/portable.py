"""Sending a function that holds tensors to a process that has another device."""

import io
import pickle
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gpustyle.devices import choose_device

_DEVICE = "device"  # stands in a pickle for the device itself, as a number does for a tensor


class Portable:
    """Unpickles as `function`, with each tensor on `home`, and `home` itself, moved to the receiver's `device`.

    If `home` is the CPU then every tensor moves, so what must stay on the host is to be held as a NumPy array.
    """

    def __init__(self, function: Callable[[Any], Any], home: torch.device, device: str) -> None:
        self.function, self.home, self.device = function, home, device

    def __reduce__(self) -> tuple[Any, ...]:
        home, tensors = self.home, {}

        class Pickler(pickle.Pickler):
            def persistent_id(self, value: Any) -> Any:
                if isinstance(value, Tensor) and value.device.type == home.type:
                    tensors[id(value)] = value
                    return id(value)
                return _DEVICE if isinstance(value, torch.device) and value.type == home.type else None

        skeleton, saved = io.BytesIO(), io.BytesIO()
        Pickler(skeleton).dump(self.function)
        torch.save(tensors, saved)  # which keeps strides, and views of one storage
        return _arrive, (skeleton.getvalue(), saved.getvalue(), self.device)


def _arrive(skeleton: bytes, saved: bytes, name: str) -> Callable[[Any], Any]:
    device = choose_device(name)
    moved = {_DEVICE: device, **torch.load(io.BytesIO(saved), map_location=device)}

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, token: Any) -> Any:
            return moved[token]

    return Unpickler(io.BytesIO(skeleton)).load()
