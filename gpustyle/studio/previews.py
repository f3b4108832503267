"""Drawing what the page shows, from painters that are kept warm."""

import functools
import io
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from PIL import Image
from torch import Tensor

from gpustyle import Painter, Result
from gpustyle.errors import GpustyleError
from gpustyle.images.encode import quantise
from gpustyle.memory import release_idle_memory
from gpustyle.ops.window import Window
from gpustyle.rendering import Rectangle, window_in
from gpustyle.settings.painterly import LONGEST_SIDE
from gpustyle.studio.library import CPU, REDUCED_SIDE, Library, fitted
from gpustyle.studio.work import Work

MOST_SIDE = 2048  # of one answer
PAINTERS = 4  # a draft's and a full one's, for the painting in use and the one before
RESULTS = 3  # the screen's size, the zoom's, and one to compare with
QUALITIES: dict[str, dict[str, Any]] = {
    "thumbnail": {"preset": "fast"},
    # Smaller still, since a change of stroke size prepares the painting again while the slider moves.
    "draft": {"preset": "fast", "resolution": 230, "block_size": 16, "patches": 2000},
    "result": {},
}


class View(Struct, frozen=True):
    """A window of one picture, whose long side is `side`."""

    of: Literal["thumbnail", "draft", "result", "photo", "painting"]
    work: Work
    side: Annotated[int, Meta(ge=1, le=LONGEST_SIDE)]
    window: Rectangle | None = None


class Previews:
    def __init__(self, library: Library, machine: dict[str, Any]) -> None:
        self._library, self._machine = library, machine
        self._thread = ThreadPoolExecutor(1)  # one view at a time has every core
        self._is_abandoned: Callable[[], bool] = bool
        self._painter = functools.lru_cache(PAINTERS)(self._new_painter)
        self._result = functools.lru_cache(RESULTS)(self._paint)
        self._thumbnail = functools.lru_cache(64)(self._draw)

    def draw(self, view: View, is_abandoned: Callable[[], bool]) -> tuple[bytes, str]:
        """An image file and its media type. Work stops at its next step once nobody waits for it."""

        def in_turn() -> tuple[bytes, str]:
            self._is_abandoned = is_abandoned
            self._carry_on()
            return self._thumbnail(view) if view.of == "thumbnail" else self._draw(view)

        return self._thread.submit(in_turn).result()

    def close(self) -> None:
        self._is_abandoned = lambda: True
        self._thread.shutdown(cancel_futures=True)

    def _carry_on(self, *_: object) -> None:
        if self._is_abandoned():
            raise CancelledError

    def _draw(self, view: View) -> tuple[bytes, str]:
        if view.of in ("photo", "painting"):
            key = getattr(view.work, view.of)
            size = fitted(self._library[key].size, view.side)
            picture = self._library.picture(key, reduced=view.side <= REDUCED_SIDE)
            return _encoded(picture.read(CPU, size, _window(view, *size)))
        result = (self._result if view.of == "result" else self._paint)(view.of, view.work, view.side)
        self._carry_on()
        return _encoded(result.render(_window(view, result.height, result.width)))

    def _paint(self, quality: str, work: Work, side: int) -> Result:
        # A thumbnail is drawn once, and must not push out a painter that is in use.
        painter = (self._new_painter if quality == "thumbnail" else self._painter)(quality, work.painting)
        picture = functools.partial(self._library.picture, reduced=quality != "result")
        settings = work.values() | work.masks(self._library, picture) | {"size": side}
        if quality != "result":
            settings.pop("redo", None)  # all of a draft's strokes are other ones anyway
        return painter(picture(work.photo), self._carry_on, **settings)

    def _new_painter(self, quality: str, painting: str) -> Painter:
        if quality == "result":  # the others cannot spare the time
            release_idle_memory()
        picture = self._library.picture(painting, reduced=quality != "result")
        return Painter(picture, **QUALITIES[quality], **self._machine)


def _window(view: View, height: int, width: int) -> Window:
    """The page reckons a zoom level's short side to within a pixel, so a tile at the edge is moved inside."""
    top, left, rows, columns = view.window or (0, 0, height, width)
    if max(rows, columns) > MOST_SIDE:
        raise GpustyleError(f"a view has at most {MOST_SIDE} pixels a side")
    top, left = min(top, height - 1), min(left, width - 1)
    return window_in((top, left, min(rows, height - top), min(columns, width - left)), height, width)


def _encoded(image: Tensor) -> tuple[bytes, str]:  # [3 or 4, h, w]
    picture, file = Image.fromarray(quantise(image, 8)), io.BytesIO()
    if picture.has_transparency_data:
        picture.save(file, "PNG", compress_level=1)
        return file.getvalue(), "image/png"
    picture.save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue(), "image/jpeg"
