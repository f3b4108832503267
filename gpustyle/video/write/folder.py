"""Writing a folder of PNG frames."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.atomic import partial_file, write_errors
from gpustyle.images.encode import encode, srgb_profile
from gpustyle.images.paths import matching_files
from gpustyle.images.picture import Size
from gpustyle.images.record import read_record
from gpustyle.settings.video import VideoSettings
from gpustyle.video.clip import Clip
from gpustyle.video.read.folder import FrameFolder
from gpustyle.video.threads import Backlog
from gpustyle.video.write.writer import AddFrame, MissingPiece

_MOST_THREADS = 8


def check_folder(path: Path, inputs: Sequence[Path]) -> None:
    """Of what it holds, only the frames of an earlier run may be replaced."""
    with write_errors(path):
        folder = Path(os.path.realpath(path))
        if blocker := next((each for each in (folder, *folder.parents) if each.is_file()), None):
            raise GpustyleError(f"cannot write {path}: {blocker} is a file, not a folder")
        if folder.exists():
            if any(folder.samefile(each) for each in {Path(os.path.realpath(file)).parent for file in inputs}):
                raise GpustyleError(f"cannot write {path}: it holds an input; choose another folder")
            if other := next(itertools.filterfalse(_is_painted_frame, _contents(folder)), None):
                raise GpustyleError(
                    f"cannot write {path}: it holds {other.name}, which is not a frame from an earlier run; "
                    "choose a new folder"
                )
        with partial_file(folder / "trial" if folder.exists() else folder):
            pass


class FolderWriter:
    def __init__(self, path: Path, clip: Clip, size: Size, record: dict[str, Any] | None) -> None:
        self.size, self._path, self._record = size, path, record
        self._count, self._digits = len(clip), max(len(str(len(clip) - 1)), 5)
        stems = [file.path.stem for file in clip.reader.files] if isinstance(clip.reader, FrameFolder) else []
        self._stems = stems if len(set(map(str.casefold, stems))) == len(clip) else None

    def name_of(self, number: int) -> str:
        return (self._stems[number] if self._stems else f"{number:0{self._digits}d}") + ".png"

    @contextlib.contextmanager
    def piece(self, folder: Path, first: int) -> Iterator[AddFrame]:
        def write(pixels: np.ndarray, number: int) -> None:
            path = folder / self.name_of(number)
            encode(lambda: vips.from_array(pixels), path, record=self._record, profile=srgb_profile(3))

        numbers, threads = itertools.count(first), min(os.cpu_count() or 1, _MOST_THREADS)
        with Backlog(threads, 2 * threads) as backlog:
            yield lambda pixels: backlog.add(write, pixels, next(numbers))

    def join(self, folder: Path, progress: Callable[[float], None]) -> None:
        """The folder itself stays, since it may be a drive or somebody's working directory."""
        names, target = set(map(self.name_of, range(self._count))), Path(os.path.realpath(self._path))
        # A run that was killed here has moved some already.
        if not all((folder / name).exists() or (target / name).exists() for name in names):
            raise MissingPiece(self._path)
        with write_errors(self._path):
            target.mkdir(exist_ok=True)
            frames = matching_files("*.png", folder)
            for number, frame in enumerate(frames):
                progress(number / len(frames))
                shutil.move(frame, target / frame.name)
            for earlier in _contents(target):
                if earlier.name not in names and _is_painted_frame(earlier):
                    earlier.unlink()


def _contents(folder: Path) -> list[Path]:
    """But for what file managers leave."""
    return [path for path in sorted(folder.iterdir()) if path.name[0] != "." and path.name != "Thumbs.db"]


def _is_painted_frame(path: Path) -> bool:
    with contextlib.suppress(GpustyleError):
        return path.suffix == ".png" and (read_record(path) or {}).get("task") == VideoSettings.task
    return False
