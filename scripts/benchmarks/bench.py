"""Inputs of any size, and ways to time a call, a command and the peer."""

import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyvips
import torch

Rows = Iterator[dict[str, str]]

# A child's peak memory counts its parent's, so a small process starts the command and reports on it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
run = subprocess.run(sys.argv[1:], capture_output=True, text=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(run.stderr if run.returncode else 0)
"""


@dataclass(frozen=True)
class Bench:
    photo: Path
    painting: Path
    sample: Path
    clip: Path
    device: torch.device
    peer: str | None
    repeats: int
    scratch: Path

    def resized(self, source: Path, megapixels: float | None, suffix: str = ".jpg", **options: object) -> Path:
        """A copy with that many pixels; the source itself for None."""
        if megapixels is None:
            return source
        path = self.scratch / f"{source.stem}_{megapixels}{suffix}"
        if not path.exists():
            image = pyvips.Image.new_from_file(source)
            image = image.resize(math.sqrt(megapixels * 1e6 / (image.width * image.height)))
            image.write_to_file(path, **({"Q": 92} if suffix == ".jpg" else {}), **options)
        return path

    def call(self, work: Callable[[], object]) -> float:
        """Seconds, once warm."""
        times = []
        for _ in range(self.repeats + 1):
            start = time.perf_counter()
            work()
            torch.get_device_module(self.device).synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times[1:])

    def command(self, *arguments: object, once: bool = False) -> tuple[float, float]:
        """Seconds and peak bytes of a whole gpustyle process."""
        command = [sys.executable, "-m", "gpustyle", *arguments, "--device", self.device]
        runs = [self._process(command) for _ in range(1 if once else self.repeats)]
        return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)

    def beside_peer(self, seconds: float, *arguments: object) -> dict[str, str]:
        """The cells that compare `seconds` with one run of G'MIC."""
        if self.peer is None:
            return {}
        theirs, peak = self._process([self.peer, "v", "-1", *arguments])
        return {"G'MIC": duration(theirs), "Its peak": gigabytes(peak), "Speed-up": f"{theirs / seconds:.1f}x"}

    def _process(self, command: list[object]) -> tuple[float, float]:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        seconds, peak = subprocess.check_output(launcher, cwd=self.scratch).split()
        return float(seconds), float(peak) * (1 if sys.platform == "darwin" else 1024)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
