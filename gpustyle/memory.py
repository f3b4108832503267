"""The memory budget: what the work may use, and what it has used."""

import gc
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar

import psutil
import torch

from gpustyle.errors import GpustyleError

SHARE_OF_FREE = 0.85  # the default budget leaves the rest to other programs

Outcome = TypeVar("Outcome")


class Budget:
    """On a CPU, `limit` bounds the whole process. On a GPU it bounds the device, and the host's growth as well."""

    def __init__(self, limit: int | None, device: torch.device) -> None:
        self._given, self._device = limit is not None, device
        self._on_cuda = device.type == "cuda"
        self._host_base = self._device_limit = 0
        if self._on_cuda:
            free, _ = torch.cuda.mem_get_info(device)
            self._device_limit = torch.cuda.memory_reserved(device) + int(SHARE_OF_FREE * free)
            self._host_base = _resident_bytes()  # now that CUDA has started: its own libraries take gigabytes
        self._host_limit = _resident_bytes() + int(SHARE_OF_FREE * free_host_bytes())
        if limit is not None:
            self._host_limit = self._host_base + limit
            self._device_limit = limit

    @property
    def spare_host_bytes(self) -> int:
        return self._host_limit - _resident_bytes()

    @property
    def spare_device_bytes(self) -> int:
        if self._on_cuda:
            return self._device_limit - torch.cuda.memory_allocated(self._device)
        return self.spare_host_bytes

    def require(self, host_bytes: int, device_bytes: int = 0) -> None:
        """Refuse work that needs this much on top of what is in use. Without CUDA, both come from the host."""
        if not self._on_cuda:
            host_bytes += device_bytes
        needs = [(_resident_bytes() + host_bytes - self._host_base, self._host_limit - self._host_base)]
        if self._on_cuda:
            needs.append((torch.cuda.memory_allocated(self._device) + device_bytes, self._device_limit))
        needed, limit = max(needs, key=lambda pair: pair[0] - pair[1])
        if needed > limit:
            enough = math.ceil(needed * 1.05 / 50e6) * 50  # the same run's footprint varies a little
            problem = f"memory is {limit / 1e6:.0f}MB" if self._given else f"only {limit / 1e6:.0f}MB of memory is free"
            raise GpustyleError(f"{problem}, which is too little for this job: it needs --memory {enough}MB")


def with_retry(work: Callable[[], Outcome]) -> Outcome:
    """Do work that cannot be cut smaller. If the device runs out of memory, free all that is idle and try once more."""
    with suppress(torch.OutOfMemoryError):
        return work()
    gc.collect()
    torch.cuda.empty_cache()
    with suppress(torch.OutOfMemoryError):  # to raise from a handler would keep the failed work's tensors alive
        return work()
    raise GpustyleError("the device is out of memory: free some, or use --device cpu")


def peak_bytes(device: torch.device) -> int:
    """The most that this process has held: on the device if it is CUDA, and otherwise on the host."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if sys.platform == "linux":  # where getrusage would also count the peak of the process that started this one
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def free_host_bytes() -> int:
    return max(min([psutil.virtual_memory().available, *container_headroom()]), 0)


def container_headroom(membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> list[int]:
    """What is left under each Linux control group that limits this process. psutil sees only the machine."""
    headroom = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers not in _CGROUP_FILES:
            continue
        limit_file, usage_file, cache_key = _CGROUP_FILES[controllers]
        own = PurePosixPath(group.lstrip("/"))
        for folder in (root / controllers / level for level in (own, *own.parents)):
            try:
                limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
                stats = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
            except (OSError, ValueError):  # not mounted here, or the limit is "max"
                continue
            cache = sum(int(stats.get(cache_key.format(state), 0)) for state in ("active", "inactive"))
            headroom.append(limit - usage + cache)
    return headroom


# For versions 2 and 1: the limit, the usage, and the part of the usage that is file cache and gives way.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "{}_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file"),
}


def _resident_bytes() -> int:
    return psutil.Process().memory_info().rss
