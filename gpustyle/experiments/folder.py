"""The output folder: its layout, its lock, and the record of each run."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpustyle.errors import GpustyleError
from gpustyle.experiments.jobs import Job
from gpustyle.images.atomic import write_errors, write_text
from gpustyle.images.paths import user_path

RUN_RECORD_FORMAT = 1

Record = dict[str, Any]  # docs/experiments.md lists the fields


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root = user_path(root).absolute()
        self.images, self.previews, self.records = root / "images", root / "previews", root / "records"
        self.table, self.report, self.sheet = root / "results.csv", root / "report.html", root / "contact_sheet.jpg"
        self._owned = (self.images, self.previews, self.records, self.table, self.report, self.sheet)
        self._marker = root / ".gpustyle-experiment"

    @property
    def is_claimed(self) -> bool:
        return self._marker.exists()

    def holds(self, path: Path) -> bool:
        """Whether `path` is one of the things that an experiment writes here."""
        if not self.is_claimed:
            return False
        path, root = path.resolve(), self.root.resolve()
        return any(path.is_relative_to(root / owned.name) for owned in self._owned)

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

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def store(self, job: Job, **outcome: Any) -> None:
        """Write a run's record. It comes after the run's pictures, so a run with a record is whole."""
        write_text(json.dumps(new_record(job, **outcome), indent=1) + "\n", self._record_path(job))

    def record(self, job: Job) -> Record:
        """The run's record, whose status is "pending" unless it failed or everything that it made is still here."""
        try:
            record = json.loads(self._record_path(job).read_bytes())
            if record["format"] == RUN_RECORD_FORMAT and (record["status"] == "failed" or self._is_whole(record, job)):
                return record
        except (OSError, ValueError, KeyError, TypeError):
            pass  # missing or damaged, so the run is done again
        return new_record(job, status="pending")

    def _is_whole(self, record: Record, job: Job) -> bool:
        previews = record["previews"]
        return (
            (self.root / record["image"]).stat().st_size == record["image_bytes"]
            and all(
                (self.root / name).exists()
                for name in (previews["thumbnail"], previews["before"], *previews["sources"])
            )
            and ("learned_style" in record["scores"] or not job.run.learned_score)
        )

    def _record_path(self, job: Job) -> Path:
        return self.records / f"{job.key}.json"


def new_record(job: Job, **outcome: Any) -> Record:
    made_with = job.run.settings.record()
    return {
        "format": RUN_RECORD_FORMAT,
        "key": job.key,
        "task": made_with["task"],
        "inputs": job.describe_inputs(),
        "settings": made_with["settings"],
        **outcome,
    }
