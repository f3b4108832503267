"""Doing runs: the next input is decoded and the last output is saved while this one is computed."""

import dataclasses
import functools
import importlib.metadata
import itertools
import platform
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

import gpustyle
from gpustyle.devices import choose_device, describe_device
from gpustyle.errors import GpustyleError
from gpustyle.experiments.assessment import Reference, assess_painting, assess_texture
from gpustyle.experiments.failure import describe_failure
from gpustyle.experiments.folder import Folder
from gpustyle.experiments.peak_memory import watch_memory
from gpustyle.experiments.previews import Previews
from gpustyle.experiments.run import Input, Run
from gpustyle.experiments.scores import SAMPLE_VIEW
from gpustyle.experiments.views import Views, centre_view, whole_view, wrap_view
from gpustyle.images.picture import Picture, open_picture
from gpustyle.memory import Budget
from gpustyle.ops.threads import tensor_thread
from gpustyle.progress import Stopwatch
from gpustyle.result import RESUMABLE_PIXELS, Result
from gpustyle.texture.result import Texture
from gpustyle.texture.synthesis import Request, Synthesis

_HELD_BYTES_PER_PIXEL = 100  # for two finished pictures as floats, their copies, and room to solve the next
_OF_THE_PHOTO = "mask", "detail_mask", "guide", "region", "redo"
_LOOK_AHEAD = 256  # runs that are considered for one batch of textures


def shared_by(run: Run) -> Hashable:
    """Equal for the runs that share their prepared paintings, or that can be grown as one batch."""
    paintings = run.paths("painting")
    return (*paintings, run.settings.painting_key()) if paintings else dataclasses.replace(run.settings, seed=0)


class Pipeline:
    """Keeps one prepared painting, so it should get the runs that share one in a row."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._opened: tuple[list[Input], torch.device] | None = None
        self._painter: Any = None
        self._painting_mask: dict[str, Picture] = {}
        self._reference = Reference([])
        self._grown: dict[str, Result] = {}  # the textures of the latest batch that wait for their turn, by key
        self._peaks: dict[str, int] = {}

    def __call__(self, runs: Sequence[Run]) -> None:
        """The entry point on a cluster."""
        if not self.folder.is_claimed:
            raise GpustyleError(
                f"the worker on {platform.node()} cannot see {self.folder.root}; "
                "workers need the inputs and the output folder at the same paths"
            )
        # Runs that come again after their worker died may be partly done.
        for _ in self.do([run for run in runs if self.folder.record(run)["status"] != "done"]):
            pass

    def do(self, runs: Sequence[Run]) -> Generator[Run, None, None]:
        """Yield each run once its record is written."""
        with ThreadPoolExecutor(1) as reader, tensor_thread(1) as writer:
            openings = itertools.chain((reader.submit(_decode_subject, run) for run in runs), [Future()])
            saving: Future[Run] | None = None
            for index, (run, (subject, _)) in enumerate(zip(runs, itertools.pairwise(openings), strict=True)):
                if saving and run.settings.memory is not None:  # a set budget is for one run at a time
                    saving.result()
                try:
                    finish = self._compute(run, subject.result(), itertools.islice(runs, index + 1, None))
                except Exception as error:
                    finish = functools.partial(dict, self._failure(error, run))
                    self._opened = None  # a painting that was saved over may be back by the next run
                earlier, saving = saving, writer.submit(self._store, run, finish)
                del finish
                if earlier:
                    yield earlier.result()
            if saving:
                yield saving.result()

    def _store(self, run: Run, finish: Callable[[], dict[str, Any]]) -> Run:
        try:
            outcome = finish()
        except Exception as error:
            outcome = self._failure(error, run)
        self.folder.store(run, **outcome, versions=_versions())
        return run

    def _failure(self, error: Exception, run: Run) -> dict[str, Any]:
        return {"status": "failed", "error": describe_failure(error, run, self.folder.root)}

    @torch.no_grad()
    def _compute(self, run: Run, subject: Picture, coming: Iterable[Run]) -> Callable[[], dict[str, Any]]:
        """Do the tensor work of a run, and return the rest: writing its files and saying how it went."""
        stopwatch, folder = Stopwatch(), self.folder
        device, path = choose_device(run.settings.device), folder.images / run.image_name
        device_used = describe_device(device)
        is_painting, is_grown = bool(run.paths("photo")), run.key in self._grown
        with watch_memory(device) as peaks:
            with stopwatch("open"):
                self._open_sources(run, device)
            with stopwatch("compute"):
                result = self._solve(run, subject) if is_painting else self._grow(run, subject, coming)
                streamed = not _can_hold(result)
                rendered = result.save(path) if streamed else result.image
                if isinstance(result, Texture):
                    result.save_maps(path)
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
                wrap = wrap_view(open_picture(rendered, "output"), device) if run.settings.cyclic else None
                assessed = assess_texture(output.centre, wrap, self._reference, run.learned_score)
            previews = Previews(folder, run, subject, size, output.whole, self._reference.views)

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
        wanted = (run.inputs_for("painting", "sample", "example", "painting_mask"), device)
        if wanted == self._opened:
            return
        self._opened = self._painter = None  # free the last before making the next
        if paintings := [_open(each) for each in run.inputs_for("painting")]:
            self._reference = Reference([whole_view(painting, device) for painting in paintings])
            self._painter, self._painting_mask = gpustyle.Painter(paintings), _open_masks(run, "painting_mask")
        else:
            self._reference = Reference(
                [
                    centre_view(each, device, side=SAMPLE_VIEW)
                    for each in map(_open, run.inputs_for("sample", "example"))
                ]
            )
        self._opened = wanted

    def _solve(self, run: Run, photo: Picture) -> Result:
        return self._painter(photo, **run.values | self._painting_mask | _open_masks(run, *_OF_THE_PHOTO))

    def _grow(self, run: Run, sample: Picture, coming: Iterable[Run]) -> Result:
        if run.paths("example"):
            return gpustyle.analogy(sample, **run.values | _open_masks(run, "guide"))
        if run.key not in self._grown:
            synthesis = Synthesis(dataclasses.replace(run.settings, **_open_masks(run, "sample_mask", "fill", "maps")))
            ahead = itertools.islice(coming, _LOOK_AHEAD)
            mates = list(itertools.takewhile(lambda other: shared_by(other) == shared_by(run), ahead))
            first = Request(synthesis.open_sample(sample, *map(_open, run.inputs_for("sample")[1:])), run.settings)
            textures = synthesis.grow(synthesis.next_batch(itertools.chain([first], _requests(synthesis, mates))))
            self._grown = {each.key: texture for texture, each in zip(textures, [run, *mates], strict=False)}
        return self._grown.pop(run.key)


def _open(source: Input) -> Picture:
    """A picture can only be read as it was when opened, so this holds a run to the bytes that its key is of."""
    picture = open_picture(source.path, source.role, raw=source.role == "maps")
    if picture.digest() != source.sha256:
        raise GpustyleError(f"{picture.name} changed after the experiment started; run it again")
    return picture


def _open_masks(run: Run, *names: str) -> dict[str, Any]:
    opened = {each.path: _open(each) for each in run.inputs_for(*names)}
    given = (name for name in names if name in run.values)
    return {name: run.declared[name].with_images(run.values[name], lambda _, path: opened[path]) for name in given}


def _requests(synthesis: Synthesis, runs: Iterable[Run]) -> Iterator[Request]:
    """They stop before a sample that cannot be read, so that it fails its own row and not a whole batch."""
    with suppress(GpustyleError):
        for sources, alike in itertools.groupby(runs, lambda run: run.inputs_for("sample")):
            sample = synthesis.open_sample(*map(_open, sources))
            for picture in sample.pictures:
                picture.decode_ahead()
            yield from (Request(sample, run.settings) for run in alike)


def _decode_subject(run: Run) -> Picture:
    """The photo or the sample."""
    picture = _open(run.inputs[0])
    if run.settings.memory is None:  # under a set budget, that memory may be needed by the run before
        picture.decode_ahead()
    return picture


def _can_hold(result: Result) -> bool:
    """Whether the picture can wait in memory to be saved. If not, it is streamed to its file at once."""
    if result.device.type == "mps":  # it cannot be driven from two threads
        return False
    pixels = result.height * result.width
    spare = Budget(result.settings.memory_bytes, result.device).spare_device_bytes
    return pixels <= RESUMABLE_PIXELS and pixels * _HELD_BYTES_PER_PIXEL <= spare


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("torch", "kornia", "numpy", "pillow", "pyvips")}
    return {"gpustyle": gpustyle.__version__, "python": platform.python_version(), **libraries}
