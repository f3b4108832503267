"""The error that a user can fix, and the wording of those that many parts meet."""

import re

# Only CUDA's allocator raises torch.OutOfMemoryError. The CPU's, MPS's and CUDA's own start raise a RuntimeError.
_HOST_SHORTAGE = re.compile(r"DefaultCPUAllocator|bad_alloc|bad allocation|can't start new thread")
_DEVICE_SHORTAGE = re.compile(r"OutOfMemoryError|out of memory|STATUS_ALLOC_FAILED|Invalid buffer size")


class GpustyleError(ValueError):
    """A problem that the user can fix. The message is one line, and names the file or setting and the cause."""


def missing_extra(feature: str, extra: str) -> GpustyleError:
    return GpustyleError(f'{feature} needs the {extra} extra: in your clone of gpustyle, run pip install ".[{extra}]"')


def memory_shortage(error: BaseException) -> str | None:
    """What to tell the user, if `error` is a failure to allocate memory."""
    described = f"{type(error).__name__}: {error}" if isinstance(error, RuntimeError) else ""
    if isinstance(error, MemoryError) or _HOST_SHORTAGE.search(described):
        return "this machine is out of memory: free some, or set --memory to what it can spare"
    if _DEVICE_SHORTAGE.search(described):
        return "the device is out of memory: free some, or use --device cpu"
    return None
