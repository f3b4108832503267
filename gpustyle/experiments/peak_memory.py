"""The most memory that one run holds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

_SAMPLE_SECONDS = 0.02


@contextmanager
def watch_memory(device: torch.device) -> Iterator[dict[str, int]]:
    """Yield a dict that ends up with the peak bytes of the process ("host") and, on CUDA, of the "device".

    The host is sampled, since the system's own high-water mark covers every earlier run too.
    """
    process, finished = psutil.Process(), threading.Event()
    peaks = {"host": process.memory_info().rss}

    def sample() -> None:
        last = False
        while not last:
            last = finished.wait(_SAMPLE_SECONDS)
            peaks["host"] = max(peaks["host"], process.memory_info().rss)

    if device.type == "cuda":
        torch.cuda.init()
        torch.cuda.reset_peak_memory_stats(device)
    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield peaks
    finally:
        finished.set()
        sampler.join()
    if device.type == "cuda":
        peaks["device"] = torch.cuda.max_memory_allocated(device)
