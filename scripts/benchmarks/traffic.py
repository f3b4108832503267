"""What work asks of a GPU, counted on any device: launches, waits for the host, and bytes moved."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from gpustyle.images.picture import BLOCK_SIDE
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.ops.exact import SUMS_IN_ANY_ORDER
from gpustyle.ops.nearest import SORTS_WITH_NUMPY
from gpustyle.rendering import WINDOW_PIXELS
from gpustyle.texture.synthesis import BATCH_BYTES

BY_DEVICE: list[dict[str, Any]] = [
    BATCH_ELEMENTS,
    WINDOW_PIXELS,
    BLOCK_SIDE,
    BATCH_BYTES,
    SORTS_WITH_NUMPY,
    SUMS_IN_ANY_ORDER,
]
WAITS = {"nonzero", "_local_scalar_dense", "equal", "unique_consecutive", "_unique2", "bincount", "masked_select"}
FREE = {"empty", "new_empty", "empty_like", "_unsafe_view", "scalar_tensor"}
GATHERS = {"grid_sampler_2d", "index", "index_select", "gather"}  # these read only a part of their first input


class Traffic(TorchDispatchMode):
    """Totals by `stage`, which the caller may change as the work goes on."""

    def __init__(self) -> None:
        super().__init__()
        self.stage = ""
        self.launches: Counter[str] = Counter()
        self.waits: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), function.__name__.split(".")[0]
        if not function.is_view and name not in FREE:
            touched = [leaf for leaf in tree_leaves((args, result)) if isinstance(leaf, torch.Tensor)]
            by_mask = name == "index" and any(index.dtype == torch.bool for index in touched[1:-1])
            if name in GATHERS:
                touched[0] = result
            self.launches[self.stage] += 1
            self.waits[self.stage] += name in WAITS or by_mask
            self.bytes[self.stage] += sum(min(t.nbytes, t.untyped_storage().nbytes()) for t in touched)
        return result


@contextmanager
def traffic_as_on_cuda() -> Iterator[Traffic]:
    """Count, with the work cut and done as on CUDA."""
    with ExitStack() as stack:
        for sizes in BY_DEVICE:
            stack.enter_context(patch.dict(sizes, cpu=sizes["cuda"]))
        yield stack.enter_context(Traffic())
