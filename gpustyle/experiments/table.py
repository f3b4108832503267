"""results.csv: one row for each run."""

import csv
from collections.abc import Sequence
from typing import Any

from gpustyle.experiments.config import Experiment
from gpustyle.experiments.folder import Folder, Record
from gpustyle.images.atomic import atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@")


def measures_of(record: Record) -> dict[str, float | None]:
    """The numbers that runs are compared by."""
    if record["status"] != "done":
        return {}
    peaks = record["peak_bytes"]
    return {
        **record["scores"],
        "energy": record["energy"],
        "seconds": record["seconds"],
        "peak_mb": peaks["host"] / 1e6,
        **({"peak_device_mb": peaks["device"] / 1e6} if "device" in peaks else {}),
    }


def write_table(experiment: Experiment, records: Sequence[Record], folder: Folder) -> None:
    sections = [
        [
            {"run": number, **run.position, "status": record["status"]},
            {"image": record.get("image"), "error": record.get("error")},
            _rounded(measures_of(record)),
            _rounded(record.get("baseline", {}), "baseline_{}"),
            _rounded(record.get("stages", {}), "{}_seconds"),
            {"device_used": record.get("device"), "key": record["key"]},
            record["settings"],
        ]
        for number, (run, record) in enumerate(zip(experiment.runs, records, strict=True), 1)
    ]
    columns = dict.fromkeys(name for section in zip(*sections, strict=True) for cells in section for name in cells)
    # The byte-order mark is how Excel knows that the file is UTF-8.
    with (
        atomic_write(folder.table) as partial,
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(columns), quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({name: _as_text(value) for cells in row for name, value in cells.items()} for row in sections)


def _rounded(numbers: dict[str, float | None], pattern: str = "{}") -> dict[str, float | None]:
    return {pattern.format(name): None if value is None else round(value, 4) for name, value in numbers.items()}


def _as_text(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a file's name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
