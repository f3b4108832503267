"""Every test here starts a real scheduler and worker processes, on 127.0.0.1."""

import operator
import os
import subprocess
import sys
from functools import partial

import psutil
import pytest
import torch

from gpustyle import GpustyleError
from gpustyle.cluster import open_cluster, window_mapper, worker_environments
from gpustyle.ops.window import Window

pytest.importorskip("distributed")


class Sent:
    """Unpickles in a worker as the function that `source` evaluates to, so workers need not import this file."""

    def __init__(self, source):
        self.source = source

    def __reduce__(self):
        return eval, (self.source, {})


@pytest.fixture(scope="module")
def cluster():
    with open_cluster(2, None, "cpu") as started:
        yield started


def test_each_item_comes_back_with_its_result(cluster):
    windows = Window(0, 0, 50, 70).split(16, 16)
    assert dict(cluster.map(operator.attrgetter("right"), windows)) == {window: window.right for window in windows}


def test_items_are_taken_only_as_results_are(cluster):
    taken = []
    results = cluster.map(abs, (taken.append(item) or item for item in range(100)), per_worker=2)
    next(results)
    assert len(taken) == 5  # the one returned, and two for each worker
    results.close()


def test_a_worker_keeps_one_copy_of_the_function(cluster):
    counting = Sent("lambda item, calls=[]: (calls.append(item), __import__('os').getpid(), len(calls))[1:]")
    seen = [result for _, result in cluster.map(counting, range(20))]
    for pid in {pid for pid, _ in seen}:
        counts = sorted(count for owner, count in seen if owner == pid)
        assert counts == list(range(1, len(counts) + 1))


def test_everything_listens_and_connects_on_loopback(cluster):
    processes = [psutil.Process(), *map(psutil.Process, cluster.client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert sum(socket.status == psutil.CONN_LISTEN for socket in sockets) >= 5
    listening = {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
    assert listening == {"127.0.0.1"}
    assert {socket.raddr.ip for worker in processes[1:] for socket in worker.net_connections() if socket.raddr} == {
        "127.0.0.1"
    }


def test_an_error_in_a_worker_is_raised_as_it_is(cluster):
    with pytest.raises(ZeroDivisionError):
        list(cluster.map(partial(operator.truediv, 1), [1, 0]))


def test_a_killed_worker_costs_no_item(cluster):
    slow = Sent("lambda item: (__import__('time').sleep(0.05), __import__('os').getpid())[1]")
    results = cluster.map(slow, range(20), per_worker=2)
    first, pid = next(results)
    psutil.Process(pid).kill()
    assert sorted([first, *(item for item, _ in results)]) == list(range(20))


def test_an_item_that_kills_every_worker_fails_alone(cluster):
    cluster.client.wait_for_workers(2)
    deadly = Sent("lambda item: __import__('os')._exit(1) if item == 2 else item")
    results = dict(cluster.map(deadly, range(5), if_fatal=lambda item: "lost"))
    assert results == {0: 0, 1: 1, 2: "lost", 3: 3, 4: 4}


def test_windows_are_mapped_through_an_existing_scheduler(cluster):
    cluster.client.wait_for_workers(2)
    image = torch.arange(35.0).view(1, 5, 7)
    windows = Window(0, 0, 5, 7).split(3, 4)
    with window_mapper(None, cluster.client.scheduler.address, "cpu") as map_windows:
        tiles = dict(map_windows(partial(Window.crop, image=image), windows))
    assert all(torch.equal(tiles[window], window.crop(image)) for window in windows)


def test_without_a_cluster_nothing_heavy_is_imported():
    code = """
import sys
from gpustyle.cluster import window_mapper
with window_mapper(None, None, "auto") as mapper:
    assert mapper is None and not {"torch", "distributed"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_worker_sees_one_of_the_visible_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, 3")
    assert [env["CUDA_VISIBLE_DEVICES"] for env in worker_environments(2, "auto")] == ["5", "3"]
    assert worker_environments(2, "cpu") == worker_environments(2, "cuda:1") == [{}, {}]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with pytest.warns(UserWarning, match="3 workers share 2 GPUs"):
        assert [env["CUDA_VISIBLE_DEVICES"] for env in worker_environments(3, "cuda")] == ["0", "1", "0"]


@pytest.mark.parametrize(
    ("workers", "scheduler", "message"),
    [(0, None, "from 1 to 64"), (2, "tcp://127.0.0.1:1", "not both"), (None, "", "not empty")],
)
def test_bad_requests_are_refused_before_any_connection(workers, scheduler, message):
    with pytest.raises(GpustyleError, match=message), open_cluster(workers, scheduler, "cpu"):
        pass
