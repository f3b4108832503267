"""Spreading work over GPUs or machines with Dask: the runs of an experiment, or the tiles of one picture."""

import itertools
import logging
import pickle
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from gpustyle.errors import GpustyleError, missing_extra

if TYPE_CHECKING:
    import torch

MOST_WORKERS = 64
CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60  # for the last worker to be replaced
_POLL_SECONDS = 1


class ClusterLost(GpustyleError):
    """Its scheduler or its last worker is gone."""


@dataclass(frozen=True)
class WindowMapper:
    """The `map_windows` of `Result.save`, on a cluster."""

    cluster: "Cluster"
    solved_on: "torch.device"
    device: str  # that every worker renders on

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]

    def __call__(self, render: Callable[[Any], Any], windows: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        from gpustyle.portable import Portable

        portable: Any = Portable(render, self.solved_on, self.device)
        # A second window waits at each worker, so that it renders while the first travels back.
        return self.cluster.map(portable, windows, per_worker=2)


@contextmanager
def window_mapper(workers: int | None, scheduler: str | None, device: str) -> Iterator[WindowMapper | None]:
    """None if no cluster is asked for. With `auto`, the workers use their own GPUs, whatever this process has."""
    with open_cluster(workers, scheduler, device) as cluster:
        if cluster is None:
            yield None
            return
        from gpustyle.devices import choose_device

        solved_on = choose_device(device)
        if device == "auto":
            device = cluster.common_device() if scheduler else solved_on.type
        yield WindowMapper(cluster, solved_on, device)


@contextmanager
def open_cluster(workers: int | None, scheduler: str | None, device: str) -> Iterator["Cluster | None"]:
    """Start `workers` local processes, or join the cluster at `scheduler`. With neither, yield None."""
    check_cluster(workers, scheduler)
    if workers is None and scheduler is None:
        yield None
        return
    with ExitStack() as stack:
        try:
            from distributed import Client
            from distributed.utils import silence_logging_cmgr

            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # gpustyle reports its own errors
            address = scheduler
            if workers is not None:
                from gpustyle.local_cluster import local_cluster

                address = stack.enter_context(local_cluster(workers, device))
        except ImportError:
            raise missing_extra("--scheduler" if scheduler else "--workers", "cluster") from None
        except RuntimeError as error:
            raise GpustyleError(f"the workers could not start: {error.__cause__ or error}") from None
        try:
            client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise GpustyleError(f"cannot reach the scheduler at {scheduler}: {error}") from None
        if scheduler and not client.nthreads():
            warnings.warn(f"the scheduler at {scheduler} has no workers; waiting for one", stacklevel=3)
            client.wait_for_workers(1)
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

    def common_device(self) -> str:
        """The best kind of device that every worker has. Tiles that two kinds solved would not join."""
        kinds = set(self.client.run(_device_type, on_error="ignore").values())
        if len(kinds) > 1:
            warnings.warn("some workers have no usable GPU, so all of them render on their CPUs", stacklevel=2)
        return "cuda" if kinds == {"cuda"} else "cpu"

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

        in_flight: dict[Any, Any] = {}  # the item of each future
        with self._installed(function) as name, self._watching(in_flight) as deserted:
            waiting = enumerate(items)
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
                    item = in_flight[future]
                    try:
                        result = future.result()
                    except KilledWorker:
                        if if_fatal is None:
                            raise GpustyleError(f"workers keep dying on {item}; they may lack memory") from None
                        result = if_fatal(item)
                    except CancelledError:
                        cause = "no worker is left" if deserted.is_set() else "the connection to the scheduler was lost"
                        raise ClusterLost(f"{cause}; run the same command again to carry on") from None
                    del in_flight[future]
                    future.release()
                    top_up()
                    yield item, result
            finally:
                for future in in_flight:
                    future.release()

    @contextmanager
    def _watching(self, futures: Iterable[Any]) -> Iterator[threading.Event]:
        """Dask waits for a worker for ever. If there is none for long, set the event and cancel `futures`."""
        deserted, finished = threading.Event(), threading.Event()

        def watch() -> None:
            waited = 0
            with suppress(OSError, CancelledError):  # the scheduler is gone, which cancels them too
                while not finished.wait(_POLL_SECONDS) and self.client.status == "running":
                    waited = 0 if self.client.nthreads() else waited + _POLL_SECONDS
                    if waited >= NO_WORKER_SECONDS:
                        deserted.set()
                        self.client.cancel(list(futures))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield deserted
        finally:
            finished.set()
            watcher.join()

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
        resident = Resident(pickle.dumps(function))
        try:
            self.client.register_plugin(resident, name=name)
        except OSError:  # a worker died meanwhile, and the others may not have it yet
            self.client.register_plugin(resident, name=name)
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


def _device_type() -> str:
    from gpustyle.devices import choose_device

    return choose_device("auto").type
