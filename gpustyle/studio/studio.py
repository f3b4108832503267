"""What one run of the studio holds. Its files are all in one folder."""

import threading
from pathlib import Path
from typing import Any

from gpustyle.devices import choose_device
from gpustyle.studio.export import Export, Order
from gpustyle.studio.library import Library
from gpustyle.studio.previews import Previews
from gpustyle.studio.work import Work


class Studio:
    def __init__(self, folder: Path, photo: Path, painting: Path, machine: dict[str, Any]) -> None:
        """`machine` has the settings that say where work runs: device and memory."""
        self.folder, self.library, self._machine = folder, Library(folder), machine
        self.device_type = choose_device(machine.get("device", "auto")).type
        self.first_work = Work(self.library.add_file(photo, "photo").id, self.library.add_file(painting, "painting").id)
        self.previews = Previews(self.library, machine)
        self.session = b"null"  # the page's own JSON, kept for a reload
        self.export: Export | None = None
        self._exporting = threading.Lock()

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
