"""One run of an experiment, and its key: a hash of everything that decides its picture, and nothing else."""

import hashlib
import json
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from gpustyle.bundled import pack_path, unpack_path
from gpustyle.settings.definition import Setting, settings_of

_LONGEST_PART, _LONGEST_NAME = 40, 150  # bytes; Windows allows 260 characters in a whole path


@dataclass(frozen=True)
class Input:
    role: str  # photo, painting, sample, example, or the setting that a mask is for
    path: Path
    name: str  # what records and reports call it, which says nothing of this machine
    sha256: str | None = None  # set by `with_hashes`, if the file can be read

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"path": pack_path(self.path)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, path=unpack_path(state["path"]))


@dataclass(frozen=True)
class Run:
    position: dict[str, Any]  # what each axis of the experiment shows for this run
    inputs: tuple[Input, ...]  # the photo or the sample first
    values: dict[str, Any]  # as given
    varied: dict[str, Any]  # those of them that the sweep or the variant sets
    settings: Any  # resolved: PainterlySettings or TextureSettings
    image_format: str
    learned_score: bool

    @property
    def declared(self) -> dict[str, Setting]:
        """The settings of its task."""
        owner: type = type(self.settings)
        return settings_of(owner)

    def inputs_for(self, *roles: str) -> list[Input]:
        return [each for each in self.inputs if each.role in roles]

    def paths(self, *roles: str) -> list[Path]:
        return [each.path for each in self.inputs_for(*roles)]

    @cached_property
    def key(self) -> str:
        """Of a run from `with_hashes`."""
        # Where a run was done counts only if the experiment compares devices or budgets.
        compared = {name: value for name, value in self.varied.items() if name in ("device", "memory")}
        inputs = [(each.role, each.name, each.sha256) for each in self.inputs]
        if weights := [row[-1] for row in self.values.get("guide") or ()]:
            compared["weights"] = weights
        identity = json.dumps([self.settings.record(), compared, inputs, self.image_format], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:12]

    @property
    def image_name(self) -> str:
        """Readable, safe on any file system, and made distinct by the key."""
        parts = []
        for axis, label in self.position.items():
            if axis in self.varied:
                parts.append(f"{axis}-{PurePosixPath(label).stem if self.paths(axis) else label}")
            else:
                parts.append("-".join(path.stem for path in self.paths(axis)) or label)
        safe = (_cut(re.sub(r"[^\w.]+", "-", part.lower()), _LONGEST_PART).strip("-.") for part in parts)
        return f"{_cut('_'.join(safe), _LONGEST_NAME)}_{self.key}.{self.image_format}"

    def __str__(self) -> str:
        return ", ".join(f"{axis}={value}" for axis, value in self.position.items())


def with_hashes(runs: Sequence[Run]) -> list[Run]:
    """The runs, tied to the bytes that their inputs have now."""
    paths = list({each.path for run in runs for each in run.inputs})
    with ThreadPoolExecutor() as threads:
        hashes = dict(zip(paths, threads.map(_hash_file, paths), strict=True))
    return [replace(run, inputs=tuple(replace(each, sha256=hashes[each.path]) for each in run.inputs)) for run in runs]


def _hash_file(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None  # the reader says why, in that run's row


def _cut(text: str, length: int) -> str:
    return text.encode()[:length].decode(errors="ignore")
