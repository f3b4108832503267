"""Running an experiment: do the runs that its folder lacks, then sum them all up."""

from collections import defaultdict
from collections.abc import Generator, Hashable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from gpustyle.cluster import Cluster, open_cluster
from gpustyle.experiments.config import Experiment
from gpustyle.experiments.contact_sheet import write_contact_sheet
from gpustyle.experiments.folder import Folder, Record
from gpustyle.experiments.jobs import Job, jobs_for
from gpustyle.experiments.report import write_report
from gpustyle.experiments.table import write_table
from gpustyle.progress import Progress, no_progress

if TYPE_CHECKING:
    from gpustyle.experiments.worker import Worker

# A worker overlaps decoding and saving within a batch, and small batches share the work out evenly.
_LARGEST_BATCH, _BATCHES_PER_WORKER = 8, 4


class Outcome(NamedTuple):
    records: list[Record]  # one for each run, in order
    reused: int  # how many were already finished


def run_experiment(
    experiment: Experiment,
    folder: Folder,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
) -> Outcome:
    with folder.claimed():
        jobs = jobs_for(experiment.runs)
        missing = [job for job in jobs if folder.record(job)["status"] != "done"]
        try:
            if missing:
                _do(list({job.key: job for job in missing}.values()), folder, workers, scheduler, progress)
        except KeyboardInterrupt:
            _sum_up(experiment, jobs, folder)
            raise
        return Outcome(_sum_up(experiment, jobs, folder), len(jobs) - len(missing))


def _sum_up(experiment: Experiment, jobs: Sequence[Job], folder: Folder) -> list[Record]:
    records = [folder.record(job) for job in jobs]
    for write in (write_table, write_report, write_contact_sheet):
        write(experiment, records, folder)
    return records


def _do(jobs: list[Job], folder: Folder, workers: int | None, scheduler: str | None, progress: Progress) -> None:
    # Imported here, so that a folder with nothing left to do never loads torch.
    from gpustyle.devices import choose_device
    from gpustyle.experiments.learned import load_network
    from gpustyle.experiments.worker import Worker

    # What would fail every run is one error, before the work.
    devices = list(dict.fromkeys(job.run.settings.device for job in jobs))
    if scheduler is None:
        for device in devices:
            choose_device(device)
        if jobs[0].run.learned_score:
            load_network(choose_device("cpu"))

    groups: dict[Hashable, list[Job]] = defaultdict(list)
    for job in jobs:
        groups[_preparation_of(job)].append(job)
    ordered = [job for group in groups.values() for job in group]

    with open_cluster(workers, scheduler, devices[0] if len(devices) == 1 else "cpu") as cluster:
        worker = Worker(folder)
        progress("running", 0.0)
        finished = worker.run(ordered) if cluster is None else _run_on(cluster, worker, ordered)
        with closing(finished):  # on an interrupt, the picture that is being saved is finished first
            for count, _ in enumerate(finished, 1):
                progress("running", count / len(jobs))


def _preparation_of(job: Job) -> Hashable:
    """Equal for the runs that share their prepared paintings, or that can be grown as one batch."""
    run = job.run
    return (*run.paths("painting"), run.settings.painting_key()) if run.paths("painting") else run.settings


def _run_on(cluster: Cluster, worker: "Worker", jobs: Sequence[Job]) -> Generator[Job, None, None]:
    folder, fatal = worker.folder, object()
    size = min(max(len(jobs) // (cluster.size * _BATCHES_PER_WORKER), 1), _LARGEST_BATCH)
    batches = [jobs[start : start + size] for start in range(0, len(jobs), size)]
    while batches:
        suspects: list[Job] = []
        for batch, outcome in cluster.map(worker, batches, if_fatal=lambda batch: fatal):
            if outcome is fatal and len(batch) > 1:
                suspects += batch  # try them one by one, so that only the culprit fails
                continue
            if outcome is fatal:
                folder.store(batch[0], status="failed", error="its worker died each time, perhaps for lack of memory")
            yield from batch
        batches = [[job] for job in suspects]
