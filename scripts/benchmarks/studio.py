"""How soon the studio's server answers a change, over HTTP and as its page asks."""

import json
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil

from benchmarks.bench import Bench, Rows, duration, gigabytes
from gpustyle.bundled import PAINTINGS

DRAFT_SIDE, SCREEN_SIDE = 560, 1200  # as for a browser that fills a 1920 x 1080 screen
PRINT_SIDE, TILE = 10_800, 512
MANY_CHANGES = 300
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def running(*arguments: object) -> Iterator[tuple[str, psutil.Process]]:
    """A studio's address, and its process."""
    command = [sys.executable, "-m", "gpustyle", "studio", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(process.stdout or iter(())).strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def changes(bench: Bench) -> Rows:
    with running(bench.resized(bench.photo, 12), bench.painting, "--device", bench.device) as (address, process):
        work = json.load(_DIRECT.open(address + "start"))["first_work"]
        settings: dict[str, float] = {}

        def draw(of: str, side: int, window: list[int] | None = None) -> float:
            view = {"of": of, "work": work | {"settings": list(settings.items())}, "side": side, "window": window}
            start = time.perf_counter()
            _DIRECT.open(address + "draw", json.dumps(view).encode()).read()
            return time.perf_counter() - start

        def change(name: str, number: int) -> tuple[float, float]:
            """Seconds to the draft, and to the full picture. A value is never the one before."""
            share = (number * 0.618 + 0.3) % 1
            values: dict[str, Any] = {"stroke_size": 2 ** (2 * share - 1), "seed": number + 1}
            if name == "painting":
                work[name] = list(PAINTINGS)[(number + 1) % len(PAINTINGS)]
            else:
                settings[name] = values.get(name, share)
            first = draw("draft", DRAFT_SIDE)
            return first, first + draw("result", SCREEN_SIDE)

        def row(name: str, times: list[tuple[float, float]]) -> dict[str, str]:
            first, full = (duration(statistics.median(each)) for each in zip(*times, strict=True))
            return {"Change": name, "First answer": first, "Full": full, "Memory": gigabytes(process.memory_info().rss)}

        change("seed", -1)
        tiles = [draw("result", PRINT_SIDE, [TILE * (4 + n // 4), TILE * (4 + n % 4), TILE, TILE]) for n in range(12)]
        yield row(f"100% of a {PRINT_SIDE:,} px print, in 12 tiles", [(tiles[0], sum(tiles))])
        names = ["seed", "detail", "palette", "stroke_size", "painting"]
        for name in names:
            yield row(f"`{name}`", [change(name, number) for number in range(bench.repeats)])
        for done in range(0, MANY_CHANGES, 100):
            times = [change(names[n % len(names)], bench.repeats + n // len(names)) for n in range(done, done + 100)]
            yield row(f"All of these in turn, to {done + 100} changes", times)
