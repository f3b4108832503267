"""Painting the print in the background."""

import shutil
import tempfile
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from gpustyle import Painter
from gpustyle.errors import GpustyleError
from gpustyle.images.destination import check_destination
from gpustyle.memory import release_idle_memory
from gpustyle.studio.library import Library
from gpustyle.studio.work import Work

Suffix = Literal["jpg", "png", "tif", "webp", "avif"]


class Order(Struct, frozen=True):
    work: Work
    format: Suffix

    @property
    def file_name(self) -> str:
        return f"painted.{self.format}"


class Export:
    """One print, in a folder of its own, so that `discard` leaves nothing of it."""

    def __init__(self, order: Order, library: Library, machine: dict[str, Any], folder: Path) -> None:
        self._library = library
        self._progress, self._is_discarded = ("solving", 0.0), False
        self.path = Path(tempfile.mkdtemp(dir=folder), order.file_name)
        self.name = f"{Path(library[order.work.photo].name).stem}-{order.file_name}"
        thread = ThreadPoolExecutor(1)
        self._outcome = thread.submit(self._paint, order.work, machine)
        thread.submit(release_idle_memory)
        thread.shutdown(wait=False)

    @property
    def is_ready(self) -> bool:
        return self._outcome.done() and not self._outcome.exception()

    def status(self) -> dict[str, Any]:
        """Raises what the painting did."""
        if self._outcome.done():
            return {"name": self.name, "ideal_scan_side": self._outcome.result(), "bytes": self.path.stat().st_size}
        return {"activity": self._progress[0], "done": self._progress[1]}

    def discard(self) -> None:
        self._is_discarded = True
        self._outcome.exception()  # waits
        shutil.rmtree(self.path.parent, ignore_errors=True)

    def _paint(self, work: Work, machine: dict[str, Any]) -> int | None:
        library = self._library
        try:
            check_destination(self.path, [], work.print_size(library))
            masks = work.masks(library, lambda key: library[key].path)
            painter = Painter(library[work.painting].path, **machine, **work.values(), **masks)
            result = painter(library[work.photo].path, self._report)
            result.save(self.path, self._report)
        except GpustyleError as error:
            raise GpustyleError(str(error).replace(str(self.path), self.name)) from None
        return result.ideal_scan_side

    def _report(self, activity: str, done: float) -> None:
        if self._is_discarded:
            raise CancelledError
        self._progress = activity, done
