"""Spreading work over GPUs or machines with Dask: the runs of an experiment, or the tiles of one picture."""

import itertools
import logging
import os
import pickle
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from gpustyle.errors import GpustyleError

LOOPBACK = "127.0.0.1"
MOST_WORKERS = 64
CONNECT_SECONDS = 10

# (function, items) -> (item, function(item)) for each item, in any order.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[tuple[Any, Any]]]


@contextmanager
def window_mapper(workers: int | None, scheduler: str | None, device: str) -> Iterator[Mapper | None]:
    """The `map_windows` of `Result.save`, or None if no cluster is asked for."""
    with open_cluster(workers, scheduler, device) as cluster:
        # A second window waits at each worker, so that it renders while the first travels back.
        yield None if cluster is None else partial(cluster.map, per_worker=2)


@contextmanager
def open_cluster(workers: int | None, scheduler: str | None, device: str) -> Iterator["Cluster | None"]:
    """Start `workers` local processes, or join the cluster at `scheduler`. With neither, yield None."""
    check_cluster(workers, scheduler)
    if workers is None and scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise GpustyleError("--workers and --scheduler need Dask: pip install 'gpustyle[cluster]'") from None

    with ExitStack() as stack:
        address = scheduler if workers is None else stack.enter_context(_local_cluster(workers, device))
        try:
            client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise GpustyleError(f"cannot reach the scheduler at {scheduler}: {error}") from None
        if not client.nthreads():
            warnings.warn(f"the scheduler at {scheduler} has no workers; waiting for one", stacklevel=3)
        yield Cluster(client)


def check_cluster(workers: int | None, scheduler: str | None) -> None:
    if workers is not None and scheduler is not None:
        raise GpustyleError("give --workers or --scheduler, not both")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise GpustyleError(f"workers must be a whole number from 1 to {MOST_WORKERS}, not {workers}")
    if scheduler is not None and not scheduler.strip():
        raise GpustyleError("scheduler must be an address such as tcp://host:8786, not empty")


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def size(self) -> int:
        """How many workers there are now, and at least 1."""
        return max(len(self.client.nthreads()), 1)

    def map(
        self,
        function: Callable[[Any], Any],
        items: Iterable[Any],
        per_worker: int = 1,
        if_fatal: Callable[[Any], Any] | None = None,
    ) -> Iterator[tuple[Any, Any]]:
        """Yield (item, result) as results arrive, with at most `per_worker` items in flight for each worker.

        Each worker unpickles `function` once and keeps it, state and all. The item of a worker that dies goes to
        another. One that keeps killing workers gets `if_fatal(item)` as its result, or is an error.
        """
        from distributed import KilledWorker, as_completed

        with self._installed(function) as name:
            waiting = enumerate(items)
            in_flight: dict[Any, Any] = {}  # the item of each future
            arrivals = as_completed(loop=self.client.loop)

            def top_up() -> None:
                for index, item in itertools.islice(waiting, max(per_worker * self.size - len(in_flight), 0)):
                    # Bound into the task, or Dask would take tuples and lists apart as if they were graphs.
                    future = self.client.submit(partial(_call, name, item), key=f"{name}-{index}", priority=-index)
                    in_flight[future] = item
                    arrivals.add(future)

            try:
                top_up()
                for future in arrivals:
                    item = in_flight.pop(future)
                    try:
                        result = future.result()
                    except KilledWorker:
                        if if_fatal is None:
                            raise GpustyleError(f"workers keep dying on {item}; they may lack memory") from None
                        result = if_fatal(item)
                    except CancelledError:
                        raise GpustyleError("the connection to the scheduler was lost") from None
                    future.release()
                    top_up()
                    yield item, result
            finally:
                for future in in_flight:
                    future.release()

    @contextmanager
    def _installed(self, function: Callable[[Any], Any]) -> Iterator[str]:
        """Leave `function` with the scheduler, which hands it to every worker, and to any that joins or restarts."""
        from distributed import WorkerPlugin

        class Resident(WorkerPlugin):
            def __init__(self, pickled: bytes) -> None:
                self.pickled, self.function = pickled, None

            def setup(self, worker: Any) -> None:
                self.busy = threading.Lock()  # a worker may have many threads, but it has one device

        name = f"gpustyle-{uuid.uuid4().hex}"
        self.client.register_plugin(Resident(pickle.dumps(function)), name=name)
        try:
            yield name
        finally:
            if self.client.status == "running":
                with suppress(OSError):  # a worker died meanwhile, and its copy with it
                    self.client.unregister_worker_plugin(name)


def _call(name: str, item: Any) -> Any:
    from distributed import get_worker

    resident: Any = get_worker().plugins[name]
    with resident.busy:
        if resident.function is None:
            resident.function, resident.pickled = pickle.loads(resident.pickled), b""
        return resident.function(item)


def worker_environments(workers: int, device: str) -> list[dict[str, str]]:
    """Show each worker one GPU, so that "cuda" is its own. A device named by number is shared as it is."""
    import torch

    count = torch.cuda.device_count() if device in ("auto", "cuda") else 0
    if not count:
        return [{} for _ in range(workers)]
    if workers > count:
        warnings.warn(f"{workers} workers share {count} GPUs; one worker for each is usually fastest", stacklevel=2)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else range(count)
    return [{"CUDA_VISIBLE_DEVICES": str(gpus[index % count]).strip()} for index in range(workers)]


@contextmanager
def _local_cluster(workers: int, device: str) -> Iterator[Any]:
    import dask.config
    import torch
    from distributed import Nanny, Scheduler, SpecCluster

    # Unless told, Dask serves HTTP on every interface even with no dashboard.
    private = {"host": LOOPBACK, "protocol": "tcp://", "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    # gpustyle keeps to its own memory budget, and reports its own errors.
    options = {**private, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    # Ctrl-C reaches the workers too. This process shuts them down, without a traceback from each.
    options["preload"] = ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"]
    nannies = {
        index: {"cls": Nanny, "options": {**options, "env": environment}}
        for index, environment in enumerate(worker_environments(workers, device))
    }
    # In place of Dask's own choice: one thread each, and a malloc setting that slows large tensors.
    threads = str(max(torch.get_num_threads() // workers, 1))
    inherited = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    before = dict(os.environ)
    try:
        with (
            dask.config.set({"distributed.nanny.pre-spawn-environ": inherited}),
            SpecCluster(
                workers=nannies,
                scheduler={"cls": Scheduler, "options": {**private, "port": 0}},
                silence_logs=logging.CRITICAL,
            ) as cluster,
        ):
            yield cluster
    finally:
        # Dask passes those variables on by setting them in this process.
        for name in (*inherited, "PYTHONHASHSEED"):
            os.environ.pop(name, None)
            if name in before:
                os.environ[name] = before[name]
