"""What one run of the studio holds. Its files are all in one folder."""

import threading
from pathlib import Path
from typing import Any

from gpustyle import Painter
from gpustyle.studio.export import Export, Order
from gpustyle.studio.library import Library, Size
from gpustyle.studio.previews import Previews
from gpustyle.studio.work import Work


class Studio:
    def __init__(self, folder: Path, photo: Path, painting: Path, machine: dict[str, Any]) -> None:
        """`machine` has the settings that say where work runs: device and memory."""
        self.folder, self.library, self._machine = folder, Library(folder), machine
        self._idle_painter = Painter(**machine)  # it only answers questions
        self.device_type = self._idle_painter.device.type
        self.first_work = Work(self.library.add_file(photo, "photo").id, self.library.add_file(painting, "painting").id)
        self.previews = Previews(self.library, machine)
        self.session = b"null"  # the page's own JSON, kept for a reload
        self.export: Export | None = None
        self._exporting = threading.Lock()

    def print_size(self, work: Work) -> Size:
        return self._idle_painter.output_size(self.library.header(work.photo), **work.values())

    @property
    def usual_dpi(self) -> int:
        """Of a size that is given as a length."""
        return max(self.print_size(Work(self.first_work.photo, self.first_work.painting, (("size", "1in"),))))

    def replace_export(self, order: Order | None) -> None:
        """Only the latest is kept."""
        with self._exporting:
            earlier, self.export = self.export, None
            if earlier:
                earlier.discard()
            self.export = Export(order, self.library, self._machine, self.folder) if order else None

    def close(self) -> None:
        self.replace_export(None)
        self.previews.close()
