"""The Dask cluster of `--workers`: one process for each GPU, which no other user of this machine can reach."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.config
import torch
from distributed import Nanny, Scheduler, Security, SpecCluster

from gpustyle.devices import has_kernels

LOOPBACK = "127.0.0.1"

# Run by the scheduler and by each worker as it starts. Dask opens a plain HTTP port even with no dashboard.
_CLOSE_HTTP = "def dask_setup(node):\n    node.http_server.stop()"
# Ctrl-C reaches the workers too. This process shuts them down, without a traceback from each.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextmanager
def local_cluster(workers: int, device: str) -> Iterator[Any]:
    """Every port asks for a key that is made here. Its `security` lets a client in."""
    security = Security.temporary()
    # Unless told, the HTTP port is on every interface.
    private = {"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    private |= {"protocol": "tls://", "security": security}
    # gpustyle keeps to its own memory budget, and reports its own errors.
    options = {**private, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    nannies = {
        index: {"cls": Nanny, "options": {**options, "env": environment, "preload": [_IGNORE_CTRL_C, _CLOSE_HTTP]}}
        for index, environment in enumerate(worker_environments(workers, device))
    }
    scheduler = {"cls": Scheduler, "options": {**private, "port": 0, "preload": [_CLOSE_HTTP]}}
    # In place of Dask's own choice: one thread each, and a malloc setting that slows large tensors.
    threads = str(max(torch.get_num_threads() // workers, 1))
    inherited = {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    config = {
        "distributed.nanny.pre-spawn-environ": inherited,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        # By default, a worker that takes 15 s to restart is closed for good.
        "distributed.deploy.lost-worker-timeout": "365d",
    }
    before = dict(os.environ)
    try:
        with (
            # Dask imports from its scratch folder, and another user can be the first to make the default one.
            tempfile.TemporaryDirectory(prefix="gpustyle-", ignore_cleanup_errors=True) as scratch,
            dask.config.set({**config, "temporary-directory": scratch}),
            SpecCluster(nannies, scheduler, security=security, silence_logs=logging.CRITICAL) as cluster,
        ):
            yield cluster
    finally:
        # Dask passes those variables on by setting them in this process.
        for name in (*inherited, "PYTHONHASHSEED"):
            os.environ.pop(name, None)
            if name in before:
                os.environ[name] = before[name]


def worker_environments(workers: int, device: str) -> list[dict[str, str]]:
    """Show each worker one GPU, so that "cuda" is its own. A device named by number is shared as it is."""
    count = torch.cuda.device_count() if device in ("auto", "cuda") and torch.cuda.is_available() else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [visible.split(",")[gpu].strip() if visible else str(gpu) for gpu in range(count) if has_kernels(gpu)]
    if not gpus:
        return [{} for _ in range(workers)]
    if workers > len(gpus):
        warnings.warn(f"{workers} workers share {len(gpus)} GPUs; one worker for each is usually fastest", stacklevel=2)
    return [{"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} for index in range(workers)]
