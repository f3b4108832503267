"""report.html: one page that needs no server and no network."""

from collections.abc import Sequence
from typing import Any

import jinja2

from gpustyle.experiments.config import Experiment
from gpustyle.experiments.folder import Folder, Record
from gpustyle.experiments.table import measures_of
from gpustyle.images.atomic import atomic_write
from gpustyle.version import __version__

_SHOWN = ("status", "error", "image", "width", "height", "previews", "device", "stages", "baseline", "settings")


def write_report(experiment: Experiment, records: Sequence[Record], folder: Folder) -> None:
    steps = {axis: {label: step for step, label in enumerate(labels)} for axis, labels in experiment.axes.items()}
    swept = experiment.runs[0].varied
    data: dict[str, Any] = {
        "task": experiment.task,
        "axes": [{"name": axis, "labels": labels, "swept": axis in swept} for axis, labels in experiment.axes.items()],
        "runs": [
            {
                "number": number,
                "at": [steps[axis][label] for axis, label in run.position.items()],
                "measures": measures_of(record),
                **{name: record[name] for name in _SHOWN if name in record},
            }
            for number, (run, record) in enumerate(zip(experiment.runs, records, strict=True), 1)
        ],
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader("gpustyle.experiments", "page"), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and so not sorted
    page = templates.get_template("report.html").render(name=experiment.name, version=__version__, data=data)
    with atomic_write(folder.report) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
