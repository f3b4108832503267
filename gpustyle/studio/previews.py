"""Drawing what the page shows, from painters that are kept warm."""

import functools
import io
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from PIL import Image

from gpustyle import GpustyleError, Painter, Result, release_idle_memory
from gpustyle.studio.library import REDUCED_SIDE, Library, fitted
from gpustyle.studio.work import DECLARED, Work

MOST_SIDE = 2048  # of one answer
PAINTERS = 4  # a draft's and a full one's, for the painting in use and the one before
RESULTS = 3  # the screen's size, the zoom's, and one to compare with
QUALITIES: dict[str, dict[str, Any]] = {
    "thumbnail": {"preset": "fast"},
    # Smaller still, since a change of stroke size prepares the painting again while the slider moves.
    "draft": {"preset": "fast", "resolution": 200, "block_size": 16, "patches": 1000, "groups": 24, "shortlist": 128},
    "result": {},
}

Rectangle = tuple[int, int, int, int]  # top, left, height, width
ImageFile = tuple[bytes, str]  # with its media type


class View(Struct, frozen=True):
    """A window of one picture, whose long side is `side`."""

    of: Literal["thumbnail", "draft", "result", "photo", "painting"]
    work: Work
    side: Annotated[int, Meta(ge=1)]
    window: Rectangle | None = None


class Lane:
    """A thread that does one job at a time, so that each has every core."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._is_abandoned: Callable[[], bool] = lambda: False

    def run(self, job: Callable[[], ImageFile], is_abandoned: Callable[[], bool]) -> ImageFile:
        def in_turn() -> ImageFile:
            self._is_abandoned = is_abandoned
            self.carry_on()
            return job()

        return self._thread.submit(in_turn).result()

    def carry_on(self, *_progress: object) -> None:
        """Ends the job if nobody waits for it."""
        if self._is_abandoned():
            raise CancelledError

    def close(self) -> None:
        self._is_abandoned = lambda: True
        self._thread.shutdown(cancel_futures=True)


class Previews:
    def __init__(self, library: Library, machine: dict[str, Any]) -> None:
        self._library, self._machine = library, machine
        # An abandoned view stops only at its next step, which for a print may be seconds away. A draft cannot wait.
        self._drafts, self._others = Lane(), Lane()
        self._painter = functools.lru_cache(PAINTERS)(self._new_painter)
        self._result = functools.lru_cache(RESULTS)(self._paint)
        self._thumbnail = functools.lru_cache(64)(self._draw)

    def draw(self, view: View, is_abandoned: Callable[[], bool]) -> ImageFile:
        DECLARED["size"].check(view.side)
        draw = self._thumbnail if view.of == "thumbnail" else self._draw
        return self._lane(view.of).run(lambda: draw(view), is_abandoned)

    def close(self) -> None:
        self._drafts.close()
        self._others.close()

    def _lane(self, quality: str) -> Lane:
        return self._drafts if quality == "draft" else self._others

    def _draw(self, view: View) -> ImageFile:
        if view.of in ("photo", "painting"):
            key = view.work.photo if view.of == "photo" else view.work.painting
            size = fitted(self._library[key].size, view.side)
            picture = self._library.picture(key, reduced=view.side <= REDUCED_SIDE)
            return _encoded(picture.to_pil(_window(view, *size), size))
        result = (self._result if view.of == "result" else self._paint)(view.of, view.work, view.side)
        self._lane(view.of).carry_on()
        return _encoded(result.to_pil(_window(view, result.height, result.width)))

    def _paint(self, quality: str, work: Work, side: int) -> Result:
        # A thumbnail is drawn once, and must not push out a painter that is in use.
        painter = (self._new_painter if quality == "thumbnail" else self._painter)(quality, work.painting)
        picture = functools.partial(self._library.picture, reduced=quality != "result")
        settings = work.values() | work.masks(self._library, picture) | {"size": side}
        if quality != "result":
            settings.pop("redo", None)  # all of a draft's strokes are other ones anyway
        return painter(picture(work.photo), self._lane(quality).carry_on, **settings)

    def _new_painter(self, quality: str, painting: str) -> Painter:
        if quality == "result":  # the others cannot spare the time
            release_idle_memory()
        picture = self._library.picture(painting, reduced=quality != "result")
        return Painter(picture, **QUALITIES[quality], **self._machine)


def _window(view: View, height: int, width: int) -> Rectangle:
    """The page reckons a zoom level's short side to within a pixel, so a tile at the edge is moved inside."""
    top, left, rows, columns = view.window or (0, 0, height, width)
    if max(rows, columns) > MOST_SIDE:
        raise GpustyleError(f"a view has at most {MOST_SIDE} pixels a side")
    top, left = min(top, height - 1), min(left, width - 1)
    return top, left, min(rows, height - top), min(columns, width - left)


def _encoded(picture: Image.Image) -> ImageFile:
    file = io.BytesIO()
    if picture.has_transparency_data:
        picture.save(file, "PNG", compress_level=1)
        return file.getvalue(), "image/png"
    picture.save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue(), "image/jpeg"
