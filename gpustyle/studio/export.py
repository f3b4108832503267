"""Painting the print in the background."""

import shutil
import tempfile
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from gpustyle import GpustyleError, Painter, release_idle_memory
from gpustyle.studio.library import Library
from gpustyle.studio.notes import taking_notes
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
            return {"name": self.name, "notes": self._outcome.result(), "bytes": self.path.stat().st_size}
        return {"activity": self._progress[0], "done": self._progress[1]}

    def discard(self) -> None:
        self._is_discarded = True
        self._outcome.exception()  # waits
        shutil.rmtree(self.path.parent, ignore_errors=True)

    def _paint(self, work: Work, machine: dict[str, Any]) -> list[str]:
        """Returns what the user should know about the file."""
        library = self._library
        try:
            with taking_notes() as notes:
                masks = work.masks(library, lambda key: library[key].path)
                painter = Painter(library[work.painting].path, **machine, **work.values(), **masks)
                result = painter(library[work.photo].path, self._report)
                result.save(self.path, self._report)
        except GpustyleError as error:
            raise GpustyleError(self._with_users_names(str(error))) from None
        if side := result.ideal_scan_side:
            notes.append(f"at this size, a scan of the painting {side} px long would be crisper")
        return list(map(self._with_users_names, notes))

    def _with_users_names(self, message: str) -> str:
        return self._library.with_users_names(message.replace(str(self.path), self.name))

    def _report(self, activity: str, done: float) -> None:
        if self._is_discarded:
            raise CancelledError
        self._progress = activity, done
