"""report.html: one page that needs no server and no network."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2

from gpustyle.experiments.command import shared_command
from gpustyle.experiments.config import Experiment
from gpustyle.experiments.folder import Folder, Record
from gpustyle.experiments.run import Run
from gpustyle.experiments.table import measures_of
from gpustyle.images.atomic import atomic_write
from gpustyle.version import __version__

_PAGE_FOLDERS = (Path(__file__).with_name("page"), Path(__file__).parents[1] / "web")
_SHOWN = ("status", "error", "image", "width", "height", "previews", "device", "stages", "baseline")


def write_report(experiment: Experiment, records: Sequence[Record], folder: Folder) -> None:
    steps = {axis: {label: step for step, label in enumerate(labels)} for axis, labels in experiment.axes.items()}
    swept, ids = experiment.runs[0].varied, _ids(records)
    data: dict[str, Any] = {
        "task": experiment.task,
        "axes": [{"name": axis, "labels": labels, "swept": axis in swept} for axis, labels in experiment.axes.items()],
        "runs": [
            {
                "number": number,
                "id": next(ids),
                "at": [steps[axis][label] for axis, label in run.position.items()],
                "measures": measures_of(record),
                "settings": record["settings"] | _image_settings(run),
                "command": shared_command(experiment, run, record),
                **{name: record[name] for name in _SHOWN if name in record},
            }
            for number, (run, record) in enumerate(zip(experiment.runs, records, strict=True), 1)
        ],
    }
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_PAGE_FOLDERS), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and so not sorted
    page = templates.get_template("report.html").render(name=experiment.path.stem, version=__version__, data=data)
    with atomic_write(folder.report) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def _ids(records: Sequence[Record]) -> Iterator[str]:
    """What each run's address calls it. A key outlasts an edit of the config, but two variants may share one."""
    seen = Counter[str]()
    for key in (record["key"] for record in records):
        seen[key] += 1
        yield key if seen[key] == 1 else f"{key}-{seen[key]}"


def _image_settings(run: Run) -> dict[str, str]:
    names = {name: [each.name for each in run.inputs_for(name)] for name in run.declared}
    return {name: ", ".join(files) for name, files in names.items() if files}
