"""Doing runs: the next input is decoded and the last output is saved while this one is computed."""

import functools
import importlib.metadata
import itertools
import platform
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import gpustyle
from gpustyle.devices import choose_device, describe_device
from gpustyle.errors import GpustyleError
from gpustyle.experiments.assessment import Reference, assess_painting, assess_texture
from gpustyle.experiments.batching import grow_together
from gpustyle.experiments.config import Run
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.jobs import Job
from gpustyle.experiments.peak_memory import watch_memory
from gpustyle.experiments.previews import Previews
from gpustyle.experiments.views import Views, centre_view, whole_view
from gpustyle.images.file_pixels import DECODED_WHOLE_BYTES
from gpustyle.images.picture import Picture, open_picture
from gpustyle.memory import Budget
from gpustyle.ops.window import Window
from gpustyle.progress import Stopwatch
from gpustyle.result import RESUMABLE_PIXELS, Result

_HELD_BYTES_PER_PIXEL = 100  # for two finished pictures as floats, their copies, and room to solve the next


class Worker:
    """Keeps one prepared painting, so it should get the runs that share one in a row."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._opened: tuple[list[Path], torch.device] | None = None
        self._painter: Any = None
        self._reference = Reference([])
        self._grown: dict[str, Result] = {}  # the textures of the latest batch that wait for their turn, by key
        self._peaks: dict[str, int] = {}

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
        with ThreadPoolExecutor(1) as reader, _writing_thread() as writer:
            openings = itertools.chain((reader.submit(_decode_subject, job) for job in jobs), [Future()])
            saving: Future[Job] | None = None
            for index, (job, (subject, _)) in enumerate(zip(jobs, itertools.pairwise(openings), strict=True)):
                try:
                    finish = self._compute(job, subject.result(), itertools.islice(jobs, index + 1, None))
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
    def _compute(self, job: Job, subject: Picture, coming: Iterable[Job]) -> Callable[[], dict[str, Any]]:
        """Do the tensor work of a run, and return the rest: writing its files and saying how it went."""
        run, stopwatch, folder = job.run, Stopwatch(), self.folder
        device, path = choose_device(run.settings.device), folder.images / job.image_name
        device_used = describe_device(device)
        is_painting, is_grown = bool(run.paths("photo")), job.key in self._grown
        with watch_memory(device) as peaks:
            with stopwatch("open"):
                self._open_sources(run, device)
            with stopwatch("compute"):
                result = self._solve(job, subject) if is_painting else self._grow(job, subject, coming, device)
                streamed = not _can_hold(result)
                rendered = result.save(path) if streamed else result.image
                if device.type != "cpu":
                    torch.accelerator.synchronize(device)
        seconds = stopwatch.seconds.pop("compute") - result.timings.get("prepare", 0)
        if not is_painting:  # a texture has its share of its batch's time, and that batch's peaks
            seconds, peaks = sum(result.timings.values()), self._peaks if is_grown else peaks
            self._peaks = peaks

        with stopwatch("score"):
            size = result.height, result.width
            if isinstance(rendered, Path):
                output = Views.of_picture(open_picture(rendered, "output"), device)
            else:
                output = Views.of_image(rendered)
            if is_painting:
                photo = Views.of_picture(subject, device, size)
                assessed = assess_painting(output, photo, self._reference, run.learned_score)
            else:
                assessed = assess_texture(output, self._reference, run.learned_score)
            previews = Previews(folder, job, subject, size, output.whole, self._reference.views)

        def finish() -> dict[str, Any]:
            if not streamed:
                result.save(path)
            return {
                "status": "done",
                "image": folder.name_of(path),
                "image_bytes": path.stat().st_size,
                "width": result.width,
                "height": result.height,
                "previews": previews.write(),
                "device": device_used,
                "seconds": seconds,
                "stages": dict(stopwatch.seconds) | result.timings,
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
        return self._painter(subject, **job.run.values)

    def _grow(self, job: Job, sample: Picture, coming: Iterable[Job], device: torch.device) -> Result:
        if job.key not in self._grown:
            self._grown = grow_together(job, sample, coming, device)
        return self._grown.pop(job.key)


def _writing_thread() -> ThreadPoolExecutor:
    """Its tensor work is serial: once OpenMP has more threads than cores, they sleep between the solver's steps."""
    threads, writer = torch.get_num_threads(), ThreadPoolExecutor(1)
    writer.submit(torch.get_num_threads)  # a thread's first call would otherwise reset its count
    writer.submit(torch.set_num_threads, 1).result()
    torch.set_num_threads(threads)  # that also set the default for new threads
    return writer


def _decode_subject(job: Job) -> Picture:
    """The photo or the sample. Reading one pixel decodes the file, and leaves the tensor threads alone."""
    source = job.run.inputs[0]
    picture = open_picture(source.path, source.role)
    # Under a set budget, that memory may be needed by the run before.
    if job.run.settings.memory is None and picture.height * picture.width * picture.channels <= DECODED_WHOLE_BYTES:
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
