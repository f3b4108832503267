"""Doing runs: the next input is decoded and the last output is saved while this one is computed."""

import functools
import importlib.metadata
import itertools
import platform
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

import gpustyle
from gpustyle.devices import choose_device, describe_device
from gpustyle.errors import GpustyleError
from gpustyle.experiments.assessment import Reference, assess_painting, assess_texture
from gpustyle.experiments.config import Run
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.jobs import Job
from gpustyle.experiments.peak_memory import watch_memory
from gpustyle.experiments.views import centre_view, fit, whole_view, write_preview
from gpustyle.images.encode import quantise
from gpustyle.images.picture import Picture, open_picture
from gpustyle.memory import Budget
from gpustyle.ops.window import Window
from gpustyle.progress import Stopwatch
from gpustyle.result import RESUMABLE_PIXELS, Result

_LONGEST_BEFORE = 4096  # the side of the report's copy of a photo
_HELD_BYTES_PER_PIXEL = 100  # for two finished pictures as floats, their copies, and room to solve the next


class Worker:
    """Keeps one prepared painting, so it should get the runs that share one in a row."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._opened: tuple[list[Path], torch.device] | None = None
        self._painter: Any = None
        self._reference = Reference([])

    def __call__(self, jobs: Sequence[Job]) -> None:
        """The entry point on a cluster."""
        if not self.folder.is_claimed:
            raise GpustyleError(
                f"the worker on {platform.node()} cannot see {self.folder.root}; "
                "workers need the inputs and the output folder at the same paths"
            )
        # A batch that comes again after its worker died may be partly done.
        for _ in self.run([job for job in jobs if self.folder.record(job)["status"] != "done"]):
            pass

    def run(self, jobs: Sequence[Job]) -> Generator[Job, None, None]:
        """Yield each job once its record is written."""
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
            openings = itertools.chain((reader.submit(_decode_subject, job) for job in jobs), [Future()])
            saving: Future[Job] | None = None
            for job, (subject, _) in zip(jobs, itertools.pairwise(openings), strict=True):
                try:
                    finish = self._compute(job, subject.result())
                except Exception as error:
                    finish = functools.partial(dict, _failure(error, job, self.folder))
                earlier, saving = saving, writer.submit(self._store, job, finish)
                del finish
                if earlier:
                    yield earlier.result()
            if saving:
                yield saving.result()

    def _store(self, job: Job, finish: Callable[[], dict[str, Any]]) -> Job:
        try:
            outcome = finish()
        except Exception as error:
            outcome = _failure(error, job, self.folder)
        self.folder.store(job, **outcome, versions=_versions())
        return job

    @torch.no_grad()
    def _compute(self, job: Job, subject: Picture) -> Callable[[], dict[str, Any]]:
        """Do the tensor work of a run, and return the rest: writing its files and saying how it went."""
        run, stopwatch, folder = job.run, Stopwatch(), self.folder
        device, path = choose_device(run.settings.device), folder.images / job.image_name
        with watch_memory(device) as peaks:
            with stopwatch("open"):
                self._open_sources(run, device)
            with stopwatch("compute"):
                result = self._solve(job, subject)
                streamed = not _can_hold(result)
                rendered = result.save(path) if streamed else result.image
                if device.type != "cpu":
                    torch.accelerator.synchronize(device)

        with stopwatch("score"):
            output = open_picture(rendered, "output")
            if run.settings.task == "stylize":
                assessed = assess_painting(output, subject, self._reference, device, run.learned_score)
                before_size = fit((result.height, result.width), _LONGEST_BEFORE)
            else:
                assessed = assess_texture(output, self._reference, device, run.learned_score)
                before_size = fit((subject.height, subject.width), _LONGEST_BEFORE)

            def preview_of(source: Path, size: Sequence[int]) -> Path:
                return folder.previews / f"{job.hashes[source]!s:.16}-{size[1]}x{size[0]}.jpg"

            thumbnail = folder.previews / f"{job.key}.jpg"
            before = preview_of(run.inputs[0].path, before_size)
            sources = {
                preview_of(source, view.shape[1:]): view
                for source, view in zip(run.paths("painting", "sample"), self._reference.views, strict=True)
            }
            previews: dict[Path, np.ndarray] = {thumbnail: quantise(assessed.thumbnail, 8)}
            previews |= {name: quantise(view, 8) for name, view in sources.items() if not name.exists()}
            if not before.exists():
                previews[before] = quantise(whole_view(subject, device, before_size), 8)

        def finish() -> dict[str, Any]:
            if not streamed:
                result.save(path)
            for name, pixels in previews.items():
                write_preview(pixels, name)
            stages = dict(stopwatch.seconds)
            return {
                "status": "done",
                "image": folder.name_of(path),
                "image_bytes": path.stat().st_size,
                "width": result.width,
                "height": result.height,
                "previews": {
                    "thumbnail": folder.name_of(thumbnail),
                    "before": folder.name_of(before),
                    **({"sample_width": subject.width} if run.paths("sample") else {}),
                    "sources": [folder.name_of(name) for name in sources],
                },
                "device": describe_device(device),
                "seconds": stages.pop("compute") - result.timings.get("prepare", 0),
                "stages": stages | result.timings,
                "peak_bytes": peaks,
                "energy": result.energy,
                "scores": assessed.scores,
                "baseline": assessed.baseline,
            }

        return finish

    def _open_sources(self, run: Run, device: torch.device) -> None:
        wanted = (run.paths("painting", "sample"), device)
        if wanted == self._opened:
            return
        self._opened = self._painter = None  # free the last before making the next
        if paintings := [open_picture(path, "painting") for path in run.paths("painting")]:
            self._reference = Reference([whole_view(painting, device) for painting in paintings])
            self._painter = gpustyle.Painter(paintings)
        else:
            self._reference = Reference([centre_view(open_picture(run.inputs[0].path, "sample"), device)])
        self._opened = wanted

    def _solve(self, job: Job, subject: Picture) -> Result:
        return (self._painter or gpustyle.synthesize)(subject, **job.run.values)


def _decode_subject(job: Job) -> Picture:
    """The photo or the sample. Reading one pixel decodes the file, and leaves the tensor threads alone."""
    source = job.run.inputs[0]
    picture = open_picture(source.path, source.role)
    picture.read(torch.device("cpu"), window=Window(0, 0, 1, 1))
    return picture


def _can_hold(result: Result) -> bool:
    """Whether the picture can wait in memory to be saved. If not, it is streamed to its file at once."""
    if result.device.type == "mps":  # it cannot be driven from two threads
        return False
    pixels = result.height * result.width
    spare = Budget(result.settings.memory_bytes, result.device).spare_device_bytes
    return pixels <= RESUMABLE_PIXELS and pixels * _HELD_BYTES_PER_PIXEL <= spare


def _failure(error: Exception, job: Job, folder: Folder) -> dict[str, Any]:
    message = str(error) if isinstance(error, GpustyleError) else f"{type(error).__name__}: {error}"
    # Reports get passed around, so they name files as the experiment does, and not by where they are on this machine.
    for each in job.run.inputs:
        message = message.replace(str(each.path), each.name)
    message = message.replace(str(folder.root), folder.root.name)
    return {"status": "failed", "error": " ".join(message.split())}


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("torch", "kornia", "numpy", "pillow", "pyvips")}
    return {"gpustyle": gpustyle.__version__, "python": platform.python_version(), **libraries}
