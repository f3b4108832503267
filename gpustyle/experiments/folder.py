"""The output folder: its layout, its lock, and the record of each run."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpustyle.errors import GpustyleError
from gpustyle.experiments.run import Run
from gpustyle.images.atomic import atomic_write, write_errors, write_text
from gpustyle.images.paths import user_path
from gpustyle.version import __version__

RUN_RECORD_FORMAT = 1

Record = dict[str, Any]  # docs/experiments.md lists the fields


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root = user_path(root).absolute()
        self.images, self.previews, self.records = root / "images", root / "previews", root / "records"
        self.table, self.report, self.sheet = root / "results.csv", root / "report.html", root / "contact_sheet.jpg"
        self._summaries = (self.table, self.sheet, self.report)
        self._owned = (self.images, self.previews, self.records, *self._summaries)
        self._marker = root / ".gpustyle-experiment"

    @property
    def is_claimed(self) -> bool:
        return self._marker.exists()

    def holds(self, path: Path) -> bool:
        """Whether `path` is one of the things that an experiment writes here."""
        if not self.is_claimed:
            return False
        path, root = path.resolve(), self.root.resolve()
        kept = [f"{summary.stem}-[0-9]*{summary.suffix}" for summary in self._summaries]
        is_kept = path.parent == root and any(map(path.match, kept))
        return is_kept or any(path.is_relative_to(root / owned.name) for owned in self._owned)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder and hold it. The system drops the lock if this process is killed."""
        from filelock import FileLock, Timeout

        # In this order, since another command may be claiming it right now.
        taken = [owned.name for owned in self._owned if owned.exists()]
        if taken and not self.is_claimed:
            raise GpustyleError(f"{self.root} holds {taken[0]}, which no experiment wrote; choose another folder")
        lock = FileLock(self.root / ".gpustyle-lock")
        with write_errors(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            self._marker.touch()
            try:
                lock.acquire(blocking=False)
            except Timeout:
                warnings.warn(f"another command is using {self.root}; waiting for it", stacklevel=3)
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def keep_summaries_of_another_version(self) -> None:
        """Its runs have other keys, so they drop out of the next summaries. Its own get its number in their names."""
        page = self.report.read_bytes() if self.report.exists() else b""
        footer = re.search(rb'gpustyle ([\w.+]+) \S+ <a href="results.csv">', page)
        if not footer or (version := footer[1].decode()) == __version__:
            return
        for summary in filter(Path.exists, self._summaries):  # the report last, so that a kill leaves it to be found
            kept = summary.with_stem(f"{summary.stem}-{version}")
            page = page.replace(f'href="{summary.name}"'.encode(), f'href="{kept.name}"'.encode())
            with atomic_write(kept) as partial:
                partial.write_bytes(page if summary == self.report else summary.read_bytes())
            summary.unlink()
        warnings.warn(
            f"the runs in {self.root} are from gpustyle {version}, and do not count for {__version__}; "
            f"their pictures stay, and their report is now {kept.name}",
            stacklevel=2,
        )

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def store(self, run: Run, **outcome: Any) -> None:
        """Write a run's record. It comes after the run's pictures, so a run with a record is whole."""
        write_text(json.dumps(new_record(run, **outcome), indent=1) + "\n", self._record_path(run))

    def record(self, run: Run) -> Record:
        """The run's record, whose status is "pending" unless it failed or everything that it made is still here."""
        try:
            record = json.loads(self._record_path(run).read_bytes())
            if record["format"] == RUN_RECORD_FORMAT and (record["status"] == "failed" or self._is_whole(record, run)):
                return record
        except (OSError, ValueError, KeyError, TypeError):
            pass  # missing or damaged, so the run is done again
        return new_record(run, status="pending")

    def _is_whole(self, record: Record, run: Run) -> bool:
        previews = record["previews"]
        return (
            (self.root / record["image"]).stat().st_size == record["image_bytes"]
            and all(
                (self.root / name).exists()
                for name in (previews["thumbnail"], previews["before"], *previews["sources"])
            )
            and ("learned_style" in record["scores"] or not run.learned_score)
        )

    def _record_path(self, run: Run) -> Path:
        return self.records / f"{run.key}.json"


def new_record(run: Run, **outcome: Any) -> Record:
    made_with = run.settings.record()
    return {
        "format": RUN_RECORD_FORMAT,
        "key": run.key,
        "task": made_with["task"],
        "inputs": [{"role": each.role, "name": each.name, "sha256": each.sha256} for each in run.inputs],
        **{name: made_with[name] for name in ("settings", "look") if name in made_with},
        **outcome,
    }
