"""Texture synthesis."""

import functools
from pathlib import Path
from typing import Any

import torch

import gpustyle
from benchmarks.bench import Bench, Rows, duration, gigabytes
from gpustyle.images import write_image
from gpustyle.images.picture import open_picture


def beside_peer(bench: Bench) -> Rows:
    for side, output, cyclic, whole in (256, 1024, False, False), (256, 1024, True, False), (512, 4096, False, True):
        sample, size = _sample(bench, side), {"width": output, "height": output}
        if whole:
            seconds, peak = bench.command("synthesize", sample, "-x", output, "-y", output, "-o", "out.png")
        else:
            seconds = bench.call(functools.partial(_grow, bench, sample, cyclic=cyclic, **size))
        recipe = ["syntexturize_matchpatch", f"{output},{output}", *["frame_seamless", "24,7,5,0"] * cyclic]
        job = f"{'Whole process' if whole else 'Warm'}, {side}² to {output}²{', cyclic' * cyclic}"
        row = {"Job": job, "Time": duration(seconds), "Peak": gigabytes(peak) if whole else ""}
        yield row | bench.beside_peer(seconds, sample, *recipe, "c", "0,255", "o", "peer.png")


def features(bench: Bench) -> Rows:
    """Warm calls, 128² to 256² unless a row says otherwise."""
    sample, hole = _sample(bench, 128), torch.zeros(1, 256, 256)
    hole[:, 64:192, 64:192] = 1
    cases: dict[str, dict[str, Any]] = {
        "Default": {},
        "Flat sample": {"sample": torch.full((3, 128, 128), 0.5)},
        "`cyclic`": {"cyclic": True},
        "`sample_mask`": {"sample_mask": 1 - hole[:, ::2, ::2]},
        "`fill`, 128² of 256²": {"sample": _sample(bench, 256), "fill": hole},
        "8 seeds": {"seeds": range(8)},
        "To 1024²": {"width": 1024, "height": 1024},
    }
    for name, settings in cases.items():
        source = settings.pop("sample", sample)
        grow = functools.partial(_grow, bench, source, **settings)
        yield {"Case": name} | {
            way: duration(bench.call(functools.partial(grow, method=way))) for way in ("pyramid", "strong")
        }
    pyramid_only: dict[str, dict[str, Any]] = {
        "`feather=0`": {"feather": 0},
        "`even_light=1`": {"even_light": 1},
        "3 `maps`": {"maps": [sample] * 3},
        "`mix` of 128² and 256², to 256²": {
            "sample": [sample, _sample(bench, 256)],
            "mix": True,
            "width": 256,
            "height": 256,
        },
    }
    for name, settings in pyramid_only.items():
        seconds = bench.call(functools.partial(_grow, bench, settings.pop("sample", sample), **settings))
        yield {"Case": name, "pyramid": duration(seconds), "strong": ""}
    large, source_map = _sample(bench, 512), bench.scratch / "map.npz"
    seconds = bench.call(functools.partial(_grow, bench, large, width=4096, height=4096))
    yield {"Case": "512² to 4096²", "pyramid": duration(seconds), "strong": ""}
    gpustyle.synthesize(large, width=4096, height=4096, device=str(bench.device)).save_map(source_map)
    seconds = bench.call(lambda: gpustyle.replay(source_map, large, device=str(bench.device)).image)
    yield {"Case": "`replay` at 4096²", "pyramid": duration(seconds), "strong": ""}


def paget_table(bench: Bench) -> Rows:
    """Warm, 128² to 256², with -s -i 2."""
    grow = functools.partial(_grow, bench, _sample(bench, 128), method="strong", square=True, iterations=2)
    for order in (1, 2, 3, 4):
        times = {
            window: bench.call(functools.partial(grow, order=order, window=window)) for window in (0, 1, 2, 5, 10, 20)
        }
        yield {"Order": str(order)} | {f"`-w {window}`": duration(seconds) for window, seconds in times.items()}


def _sample(bench: Bench, side: int) -> Path:
    path = bench.scratch / f"sample_{side}.png"
    write_image(open_picture(bench.sample, "sample").read(torch.device("cpu"), (side, side)), path)
    return path


def _grow(bench: Bench, sample: Any, **settings: Any) -> None:
    grown = gpustyle.synthesize(sample, device=str(bench.device), **settings)
    for texture in grown if isinstance(grown, list) else [grown]:
        _ = [each.image for each in (texture, *texture.maps)]
