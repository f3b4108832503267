"""Every test here starts a real scheduler and worker processes, on 127.0.0.1."""

import operator
import os
import pickle
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
import torch

import gpustyle
from gpustyle import GpustyleError, portable
from gpustyle import cluster as cluster_module
from gpustyle.cli.main import main
from gpustyle.cluster import Cluster, ClusterLost, open_cluster, window_mapper
from gpustyle.images.picture import BLOCK_SIDE
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.ops.window import Window

dask = pytest.importorskip("dask")
local_cluster = pytest.importorskip("gpustyle.local_cluster")


class Sent:
    """Unpickles in a worker as the function that `source` evaluates to, so workers need not import this file."""

    def __init__(self, source, *arguments):
        self.source, self.arguments = source, arguments

    def __reduce__(self):
        return eval, (f"partial({self.source}, *arguments)", {"partial": partial, "arguments": self.arguments})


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


def test_every_port_is_on_loopback_and_wants_the_clusters_own_key(cluster):
    processes = [psutil.Process(), *map(psutil.Process, cluster.client.run(os.getpid).values())]
    ports = [each.laddr for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert [port.ip for port in ports] == ["127.0.0.1"] * 5  # the scheduler, two nannies and two workers
    assert {each.raddr.ip for worker in processes[1:] for each in worker.net_connections() if each.raddr} == {
        "127.0.0.1"
    }

    def greeting(port, context):
        with context.wrap_socket(socket.create_connection(port, timeout=60)) as connection:
            return connection.recv(1)

    keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
    for port in ports:
        assert greeting(port, cluster.client.security.get_connection_args("client")["ssl_context"])
        with suppress(ssl.SSLError, ConnectionError):
            assert not greeting(port, keyless)


def test_workers_import_from_no_folder_that_others_can_write_to(cluster):
    for folder in cluster.client.run(lambda dask_worker: dask_worker.local_directory).values():
        own = Path(tempfile.gettempdir(), Path(folder).relative_to(tempfile.gettempdir()).parts[0])
        assert own.stat().st_mode & 0o077 == 0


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


def test_a_worker_that_is_slow_to_restart_is_waited_for():
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}), open_cluster(1, None, "cpu") as cluster:
        deadly = Sent("lambda item: item or __import__('os')._exit(1)")
        assert dict(cluster.map(deadly, [0, 1], if_fatal=lambda item: "lost")) == {0: "lost", 1: 1}


def test_with_no_worker_left_it_fails_and_says_so(monkeypatch):
    monkeypatch.setattr(cluster_module, "NO_WORKER_SECONDS", 1)
    with open_cluster(1, None, "cpu") as cluster:
        results = cluster.map(abs, range(9))
        next(results)
        cluster.client.sync(cluster.client.cluster.workers[0].close)  # its nanny, so that none restarts it
        with pytest.raises(ClusterLost, match="no worker is left"):
            list(results)


def test_a_worker_that_dies_as_it_starts_is_one_line(monkeypatch):
    monkeypatch.setattr(local_cluster, "_IGNORE_CTRL_C", "import os\nos._exit(1)")
    with pytest.raises(GpustyleError, match="the workers could not start"), open_cluster(1, None, "cpu"):
        pass


def test_windows_are_mapped_through_an_existing_scheduler(scheduler):
    image = torch.arange(35.0).view(1, 5, 7)
    windows = Window(0, 0, 5, 7).split(3, 4)
    with window_mapper(None, scheduler.scheduler.address, "cpu") as map_windows:
        tiles = dict(map_windows(partial(Window.crop, image=image), windows))
    assert all(torch.equal(tiles[window], window.crop(image)) for window in windows)


def test_workers_use_their_own_device_unless_one_is_named(scheduler):
    # The worker has a GPU, for which the meta device stands in.
    pretend = """
import torch, gpustyle.devices, gpustyle.portable
gpustyle.devices.choose_device = lambda name: torch.device("cuda")
gpustyle.portable.choose_device = lambda name: torch.device({"cuda": "meta"}.get(name, name))
"""
    scheduler.run(exec, pretend, {})
    for name, kind, used in ("auto", "cuda", "meta"), ("cpu", "cpu", "cpu"):
        with window_mapper(None, scheduler.scheduler.address, name) as map_windows:
            home = map_windows.solved_on
            where = Sent(
                "lambda tensor, device, window: (tensor.device.type, device.type)", torch.ones(2, device=home), home
            )
            assert (map_windows.device_type, *map_windows(where, [0])) == (kind, (0, (used, used)))


def test_a_cluster_with_two_kinds_of_device_renders_on_one():
    client = Mock(**{"run.return_value": {"first": "cuda", "second": "cpu"}})
    with pytest.warns(UserWarning, match="all of them render on their CPUs"):
        assert Cluster(client).common_device() == "cpu"


def test_a_solved_picture_renders_wholly_on_the_device_that_it_arrives_at(draw, monkeypatch):
    photo = draw("photo.png")
    rendering = gpustyle.stylize(photo, draw("art.png", 1), preset="fast", mask=photo, size=900, device="cpu").rendering
    sent = pickle.dumps(portable.Portable(rendering.render, torch.device("cpu"), "cpu"))
    window = Window(8, 8, 100, 200)
    assert torch.equal(pickle.loads(sent)(window), rendering.render(window))
    monkeypatch.setattr(portable, "choose_device", lambda name: torch.device("meta"))
    for sizes in BATCH_ELEMENTS, BLOCK_SIDE:
        monkeypatch.setitem(sizes, "meta", sizes["cuda"])
    assert pickle.loads(sent)(window).is_meta


def test_stylize_gives_the_same_file_through_a_scheduler(scheduler, draw, tmp_path):
    command = ["stylize", str(draw("photo.png")), str(draw("art.png", 1)), "--preset", "fast", "--size", "700", "-o"]
    main([*command, str(tmp_path / "alone.png")])
    main([*command, str(tmp_path / "shared.png"), "--scheduler", scheduler.scheduler.address])
    assert (tmp_path / "alone.png").read_bytes() == (tmp_path / "shared.png").read_bytes()


def test_a_missing_extra_is_named_with_a_command_for_this_project(monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    with pytest.raises(GpustyleError, match=r'pip install "\.\[cluster\]"'), open_cluster(1, None, "cpu"):
        pass


def test_without_a_cluster_nothing_heavy_is_imported():
    code = """
import sys
from gpustyle.cluster import window_mapper
with window_mapper(None, None, "auto") as mapper:
    assert mapper is None and not {"torch", "distributed"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_worker_sees_one_of_the_visible_gpus(monkeypatch):
    worker_environments = local_cluster.worker_environments
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(local_cluster, "has_kernels", lambda gpu: gpu < 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5, 3, 4")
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
