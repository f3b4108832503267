"""Painting, through the command, the Python API and `gpustyle run`."""

import functools
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

import gpustyle
from benchmarks.bench import Bench, Rows, duration, gigabytes
from benchmarks.traffic import traffic_as_on_cuda
from gpustyle.images import write_image
from gpustyle.images.picture import open_picture
from gpustyle.memory import peak_bytes
from gpustyle.ops.sampling import resize
from gpustyle.progress import Stopwatch


def beside_peer(bench: Bench) -> Rows:
    """Whole processes, JPEG to JPEG, but for the last row."""
    for megapixels, preset in (0.26, "default"), (2, "default"), (12, "default"), (None, "paper"):
        photo = bench.resized(bench.photo, megapixels)
        seconds, peak = bench.command("stylize", photo, bench.painting, "-o", "out.jpg", "--preset", preset)
        job = f"Whole process, {preset}, {_megapixels(photo):.3g} MP"
        yield {"Job": job, "Time": duration(seconds), "Peak": gigabytes(peak)} | _peer(bench, seconds, photo)
    photo, painter = bench.resized(bench.photo, 1), _painter(bench, preset="fast")
    seconds = bench.call(lambda: _paint(painter, photo))
    yield {"Job": "Warm `Painter`, fast, 1 MP", "Time": duration(seconds), "Peak": ""} | _peer(bench, seconds, photo)


def warm(bench: Bench) -> Rows:
    """Tensor to tensor. The peak is the highest so far: of the device with CUDA, and else of the process."""
    for name, size in ("512 x 512", (512, 512)), ("1920 x 1080", (1080, 1920)), ("12 MP", (3000, 4000)):
        photo, row = _pixels(bench, size), {"Size": name}
        for preset in ("fast", "default", "paper"):
            row[preset] = duration(bench.call(functools.partial(_paint, _painter(bench, preset=preset), photo)))
        yield row | {"Peak": gigabytes(peak_bytes(bench.device))}


def stages(bench: Bench) -> Rows:
    """A warm 12 MP call. The floor is the time to move a stage's bytes as fast as this device copies."""
    painter, photo = _painter(bench), _pixels(bench, (3000, 4000))
    copy = photo.clone()
    speed = 2 * photo.nbytes / bench.call(lambda: copy.copy_(photo))
    _paint(painter, photo)
    timed, counted = Stopwatch.__call__, None

    @contextmanager
    def stage(stopwatch: Stopwatch, name: str) -> Iterator[None]:
        if counted is not None:
            counted.stage = name
        with timed(stopwatch, name):
            yield
            torch.get_device_module(bench.device).synchronize()

    with patch.object(Stopwatch, "__call__", stage):
        seconds = _paint(painter, photo).timings
        with traffic_as_on_cuda() as counted:
            counted.stage = "read"
            _paint(painter, photo)
    for name in (*seconds, "all"):
        time, launches, waits, moved = (
            sum(table.values()) if name == "all" else table[name]
            for table in (seconds, counted.launches, counted.waits, counted.bytes)
        )
        row = {"Stage": name, "Time": duration(time), "Bytes": gigabytes(moved), "Floor": duration(moved / speed)}
        yield row | {"Gap": f"{time * speed / moved:.1f}x", "Launches": str(launches), "Waits": str(waits)}


def features(bench: Bench) -> Rows:
    """File to file at 4 MP unless a row says otherwise: as a command, and with a warm `Painter`."""
    size, generator = (1730, 2310), torch.Generator().manual_seed(0)
    shape = open_picture(bench.photo, "photo")
    ramp = torch.linspace(-1, 2, 64).clamp(0, 1).expand(1, 2, -1)
    scan, line = open_picture(bench.painting, "painting"), torch.zeros(3, 400, 400)
    line[0, 60:68, 80:320] = 1
    made = {
        "smooth.jpg": resize(torch.rand(3, 3, 4, generator=generator), size),
        "noise.jpg": torch.rand(3, *size, generator=generator),
        "mask.png": resize(ramp, (shape.height // 2, shape.width // 2)),
        "scan_mask.png": resize(ramp, (scan.height, scan.width)),
        "on_scan.png": resize(line, (scan.height, scan.width)),
        "on_photo.png": resize(line, (shape.height // 2, shape.width // 2)),
    }
    for name, image in made.items():
        write_image(image, bench.scratch / name)
    smooth, noise, mask, scan_mask, on_scan, on_photo = (bench.scratch / name for name in made)
    cases: dict[str, dict[str, Any]] = {
        "Default": {},
        "64 x 48 photo": {"photo": bench.resized(bench.photo, 0.003)},
        "24 MP photo": {"photo": bench.resized(bench.photo, 24)},
        "Smooth photo": {"photo": smooth},
        "Noise photo": {"photo": noise},
        "PNG to PNG": {"photo": bench.resized(bench.photo, 4, ".png")},
        "16-bit TIFF output": {"output": "out.tif", "bit_depth": 16},
        "0.05 MP painting": {"paintings": [bench.resized(bench.painting, 0.05)]},
        "100 MP painting": {"paintings": [bench.resized(bench.painting, 100)]},
        "Three paintings": {"paintings": [bench.painting, bench.photo, bench.sample]},
        "`mask`": {"mask": mask},
        "`detail_mask`": {"detail_mask": mask},
        "`painting_mask`": {"painting_mask": scan_mask},
        "`guide`": {"guide": [[on_scan, on_photo]]},
        "`region`": {"region": [[mask, "morisot-villa"]]},
        "`redo`": {"redo": [[mask]]},
        "`detail` 1": {"detail": 1},
        "`stroke_size` 0.25": {"stroke_size": 0.25},
        "`stroke_size` 4": {"stroke_size": 4},
        "fast": {"preset": "fast"},
        "paper": {"preset": "paper"},
        "paper, smooth photo": {"preset": "paper", "photo": smooth},
        "paper, noise photo": {"preset": "paper", "photo": noise},
    }
    for name, settings in cases.items():
        photo, paintings = (
            settings.pop("photo", bench.resized(bench.photo, 4)),
            settings.pop("paintings", [bench.painting]),
        )
        output = bench.scratch / settings.pop("output", f"out{photo.suffix}")
        flags = [word for key, value in settings.items() for word in _flag(key, value)]
        seconds, peak = bench.command("stylize", photo, *paintings, "-o", output, *flags, once=True)
        painter = gpustyle.Painter(paintings, device=str(bench.device), **settings)
        again = bench.call(functools.partial(_save, painter, photo, output))
        yield {"Case": name, "Command": duration(seconds), "Peak": gigabytes(peak), "Warm": duration(again)}


def experiment(bench: Bench) -> Rows:
    """`gpustyle run` on 100 photos of 1 MP, as a whole process, against 100 warm calls."""
    folder, source = bench.scratch / "photos", _pixels(bench, (866, 1155))
    for number in range(100):
        write_image(source.roll(11 * number, 2), folder / f"{number}.jpg")
    painting = shutil.copy(bench.painting, bench.scratch / f"painting{bench.painting.suffix}")
    config = bench.scratch / "many.toml"
    config.write_text(f'task = "stylize"\nphotos = ["photos/*.jpg"]\npaintings = ["{Path(painting).name}"]\n')
    painter = _painter(bench)
    _paint(painter, source)
    timed = Stopwatch()
    for photo in folder.iterdir():
        with timed("painting"):
            result = _paint(painter, photo)
            torch.get_device_module(bench.device).synchronize()
        with timed("saving"):
            result.save(bench.scratch / "saved" / f"{photo.stem}.png")
    seconds, _ = bench.command("run", config, "-o", "runs", once=True)
    for name, stages in ("paint and save", ["painting", "saving"]), ("only paint", ["painting"]):
        calls = sum(timed.seconds[stage] for stage in stages)
        row = {"100 warm calls that": name, "Time": duration(calls), "`gpustyle run`": duration(seconds)}
        yield row | {"Ratio": f"{seconds / calls:.2f}x"}


def _flag(name: str, value: Any) -> list[object]:
    return [f"--{name.replace('_', '-')}", *(value[0] if isinstance(value, list) else [value])]


def _peer(bench: Bench, seconds: float, photo: Path) -> dict[str, str]:
    recipe = ["stylize[0]", "[1],3,4,0.5,0.5", "k[0]", "c", "0,255"]
    return bench.beside_peer(seconds, photo, bench.painting, *recipe, "o", "peer.jpg")


def _painter(bench: Bench, **settings: Any) -> gpustyle.Painter:
    return gpustyle.Painter(bench.painting, device=str(bench.device), **settings)


def _paint(painter: gpustyle.Painter, photo: Tensor | Path) -> gpustyle.Result:
    result = _afresh(painter)(photo)
    _ = result.image
    return result


def _afresh(painter: gpustyle.Painter) -> gpustyle.Painter:
    """It keeps its painting but forgets the photo, or it would have nothing to do when given the same one again."""
    painter._stages.forget("photo")
    return painter


def _save(painter: gpustyle.Painter, photo: Path, output: Path) -> None:
    _afresh(painter)(photo).save(output)


def _pixels(bench: Bench, size: tuple[int, int]) -> Tensor:
    return open_picture(bench.photo, "photo").read(bench.device, size)[:3]


def _megapixels(path: Path) -> float:
    picture = open_picture(path, "photo")
    return picture.height * picture.width / 1e6
