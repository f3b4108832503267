"""Running an experiment: do the runs that its folder lacks, then sum them all up."""

from collections import defaultdict
from collections.abc import Generator, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from gpustyle.cluster import Cluster, ClusterLost, open_cluster
from gpustyle.experiments.config import Experiment
from gpustyle.experiments.contact_sheet import write_contact_sheet
from gpustyle.experiments.folder import Folder, Record
from gpustyle.experiments.report import write_report
from gpustyle.experiments.run import Run, with_hashes
from gpustyle.experiments.table import write_table
from gpustyle.progress import Progress, no_progress

if TYPE_CHECKING:
    from gpustyle.experiments.pipeline import Pipeline

# A worker overlaps decoding and saving within a bundle of runs, and small bundles share the work out evenly.
_LARGEST_BUNDLE, _BUNDLES_PER_WORKER = 8, 4


class Tally(NamedTuple):
    records: list[Record]  # one for each run, in order
    reused: int  # how many were already finished


def run_experiment(
    experiment: Experiment,
    folder: Folder,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Tally:
    with folder.claimed():
        folder.keep_summaries_of_another_version()
        runs = with_hashes(experiment.runs)
        experiment = replace(experiment, runs=runs)
        missing = [run for run in runs if folder.record(run)["status"] != "done"]
        try:
            if missing:
                _do(list({run.key: run for run in missing}.values()), folder, workers, scheduler, progress)
        except (KeyboardInterrupt, ClusterLost):
            _sum_up(experiment, folder)
            raise
        return Tally(_sum_up(experiment, folder), len(runs) - len(missing))


def _sum_up(experiment: Experiment, folder: Folder) -> list[Record]:
    records = [folder.record(run) for run in experiment.runs]
    for write in (write_table, write_report, write_contact_sheet):
        write(experiment, records, folder)
    return records


def _do(runs: list[Run], folder: Folder, workers: int | None, scheduler: str | None, progress: Progress) -> None:
    # Imported here, so that a folder with nothing left to do never loads torch.
    from gpustyle.devices import choose_device
    from gpustyle.experiments.learned import load_network
    from gpustyle.experiments.pipeline import Pipeline, shared_by

    # What would fail every run is one error, before the work.
    devices = list(dict.fromkeys(run.settings.device for run in runs))
    if scheduler is None:
        for device in devices:
            choose_device(device)
        if runs[0].learned_score:
            load_network(choose_device("cpu"))

    groups: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        groups[shared_by(run)].append(run)
    ordered = [run for group in groups.values() for run in group]

    with open_cluster(workers, scheduler, devices[0] if len(devices) == 1 else "cpu") as cluster:
        pipeline = Pipeline(folder)
        progress("running", 0.0)
        finished = pipeline.do(ordered) if cluster is None else _run_on(cluster, pipeline, ordered)
        with closing(finished):  # on an interrupt, the picture that is being saved is finished first
            for count, _ in enumerate(finished, 1):
                progress("running", count / len(runs))


def _run_on(cluster: Cluster, pipeline: "Pipeline", runs: Sequence[Run]) -> Generator[Run, None, None]:
    folder, fatal = pipeline.folder, object()
    size = min(max(len(runs) // (cluster.size * _BUNDLES_PER_WORKER), 1), _LARGEST_BUNDLE)
    bundles = [runs[start : start + size] for start in range(0, len(runs), size)]
    while bundles:
        suspects: list[Run] = []
        for bundle, outcome in cluster.map(pipeline, bundles, if_fatal=lambda bundle: fatal):
            if outcome is fatal and len(bundle) > 1:
                suspects += bundle  # try them one by one, so that only the culprit fails
                continue
            if outcome is fatal:
                folder.store(bundle[0], status="failed", error="its worker died each time, perhaps for lack of memory")
            yield from bundle
        bundles = [[run] for run in suspects]
