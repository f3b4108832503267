"""What identifies a run: everything that decides its picture, and nothing else."""

import hashlib
import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from gpustyle.experiments.config import Run

_LONGEST_PART, _LONGEST_NAME = 40, 150  # bytes; Windows allows 260 characters in a whole path


@dataclass(frozen=True)
class Job:
    run: Run
    hashes: dict[Path, str | None]  # of each input; None if it cannot be read
    key: str

    @property
    def image_name(self) -> str:
        """Readable, safe on any file system, and made distinct by the key."""
        run, parts = self.run, []
        for axis, label in run.position.items():
            if axis in run.varied:
                parts.append(f"{axis}-{PurePosixPath(label).stem if run.paths(axis) else label}")
            else:
                parts.append("-".join(path.stem for path in run.paths(axis)) or label)
        safe = (_cut(re.sub(r"[^\w.]+", "-", part.lower()), _LONGEST_PART).strip("-.") for part in parts)
        return f"{_cut('_'.join(safe), _LONGEST_NAME)}_{self.key}.{run.image_format}"

    def describe_inputs(self) -> list[dict[str, Any]]:
        return [{"role": each.role, "name": each.name, "sha256": self.hashes[each.path]} for each in self.run.inputs]


def jobs_for(runs: Sequence[Run]) -> list[Job]:
    paths = list({each.path for run in runs for each in run.inputs})
    with ThreadPoolExecutor() as threads:
        hashes = dict(zip(paths, threads.map(_hash_file, paths), strict=True))
    return [_job(run, {each.path: hashes[each.path] for each in run.inputs}) for run in runs]


def _job(run: Run, hashes: dict[Path, str | None]) -> Job:
    # Where a run was done counts only if the experiment compares devices or budgets.
    compared = {name: value for name, value in run.varied.items() if name in ("device", "memory")}
    inputs = [(each.role, each.name, hashes[each.path]) for each in run.inputs]
    identity = json.dumps([run.settings.record(), compared, inputs, run.image_format], sort_keys=True)
    return Job(run, hashes, hashlib.sha256(identity.encode()).hexdigest()[:12])


def _hash_file(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None  # the reader says why, in that run's row


def _cut(text: str, length: int) -> str:
    return text.encode()[:length].decode(errors="ignore")
