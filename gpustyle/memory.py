"""The memory budget: what the work may use, and what it has used."""

import ctypes
import gc
import math
import platform
import sys
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar

import psutil
import torch

from gpustyle.errors import GpustyleError, memory_shortage

SHARE_OF_FREE = 0.85  # the default budget leaves the rest to other programs

Outcome = TypeVar("Outcome")


class TooLittleMemory(GpustyleError):
    def __init__(self, problem: str, needed: int) -> None:
        super().__init__(problem, needed)
        self.problem, self.needed = problem, needed

    def __str__(self) -> str:
        enough = math.ceil(self.needed * 1.05 / 50e6) * 50  # the same run's footprint varies a little
        return f"{self.problem}, which is too little for this job: it needs --memory {enough}MB"


class Budget:
    """On a CPU, `limit` bounds the whole process. On a GPU it bounds the device, and the host's growth as well."""

    def __init__(self, limit: int | None, device: torch.device) -> None:
        self._given, self._device = limit is not None, device
        self._on_cuda = device.type == "cuda"
        self._host_base = self._device_limit = 0
        if self._on_cuda:
            free, _ = with_retry(lambda: torch.cuda.mem_get_info(device))  # this may be what starts CUDA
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
        needed, limit = self._tightest(host_bytes, device_bytes)
        if needed > limit:
            release_idle_memory()
            needed, limit = self._tightest(host_bytes, device_bytes)
        if needed > limit:
            problem = f"memory is {limit / 1e6:.0f}MB" if self._given else f"only {limit / 1e6:.0f}MB of memory is free"
            raise TooLittleMemory(problem, needed)

    def _tightest(self, host_bytes: int, device_bytes: int) -> tuple[int, int]:
        """The bytes needed and the limit, on the host or on the device, whichever has less to spare."""
        if not self._on_cuda:
            host_bytes += device_bytes
        needs = [(_resident_bytes() + host_bytes - self._host_base, self._host_limit - self._host_base)]
        if self._on_cuda:
            needs.append((torch.cuda.memory_allocated(self._device) + device_bytes, self._device_limit))
        return max(needs, key=lambda pair: pair[0] - pair[1])


def release_idle_memory() -> None:
    """Give back what earlier work has freed and the allocators still hold, which would otherwise count as in use."""
    gc.collect()
    torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def with_retry(work: Callable[[], Outcome]) -> Outcome:
    """Do work that cannot be cut smaller. If memory runs out, free all that is idle and try once more."""
    for _ in range(2):
        try:
            return work()
        except Exception as error:
            if not (shortage := memory_shortage(error)):
                raise
        release_idle_memory()  # outside the handler, which keeps the failed work's tensors alive
    raise GpustyleError(shortage)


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
