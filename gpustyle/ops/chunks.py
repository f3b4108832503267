"""How much work goes into one batch of tensor operations."""

import torch

# A CPU is fastest when a batch stays in its cache; a GPU, when there are few launches.
BATCH_ELEMENTS = {"cpu": 2**20, "cuda": 2**26, "mps": 2**24}


def chunks(count: int, elements_each: int, device: torch.device) -> list[slice]:
    """Slices over `count` items. They depend on the kind of device alone, never on free memory."""
    step = max(BATCH_ELEMENTS[device.type] // max(elements_each, 1), 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]
