"""GPUs that torch cannot use, and running out of memory. Both are acted out, with torch's own messages."""

import ctypes
import platform
from unittest.mock import Mock

import psutil
import pytest
import torch

from gpustyle import GpustyleError
from gpustyle.cli.terminal import one_line_errors
from gpustyle.devices import choose_device, has_kernels
from gpustyle.memory import Budget, with_retry

CUDA_13 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120"


@pytest.fixture
def gpus(monkeypatch):
    def gpus(built_for, *capabilities):
        answers = {
            "is_available": lambda: True,
            "current_device": lambda: 0,
            "device_count": lambda: len(capabilities),
            "get_arch_list": built_for.split,
            "get_device_capability": capabilities.__getitem__,
            "get_device_name": lambda gpu: "GTX 1080",
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return gpus


@pytest.mark.parametrize(
    ("built_for", "usable", "unusable"),
    [
        (CUDA_13, [(7, 5), (8, 9), (9, 0), (10, 3), (12, 1)], [(6, 1), (7, 0), (11, 0), (13, 0)]),
        ("sm_60 sm_86 compute_86", [(6, 1), (8, 6), (13, 0)], [(7, 5), (8, 0)]),
        ("sm_100a compute_100a sm_120f compute_120f", [(10, 0), (12, 1)], [(10, 3), (13, 0)]),
    ],
)
def test_which_gpus_a_build_runs_on(gpus, built_for, usable, unusable):
    gpus(built_for, *usable, *unusable)
    assert [*map(has_kernels, range(len(usable + unusable)))] == [True] * len(usable) + [False] * len(unusable)


def test_auto_passes_over_a_gpu_without_kernels_and_says_why(gpus):
    gpus(CUDA_13, (6, 1), (8, 6))
    assert choose_device("auto") == torch.device("cuda", 1)
    gpus(CUDA_13, (6, 1))
    with pytest.warns(UserWarning, match=r"using the CPU: .* no kernels for the GTX 1080 \(compute capability 6.1"):
        assert choose_device("auto") == torch.device("cpu")
    with pytest.raises(GpustyleError, match=r"cuda cannot be used: .* no kernels"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: torch.empty(2**55), "this machine"),
        (lambda: bytes(2**55), "this machine"),
        (Mock(side_effect=RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB")), "the device"),
        (Mock(side_effect=RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling")), "the device"),
    ],
)
def test_running_out_of_memory_is_one_line(work, message):
    with pytest.raises(GpustyleError, match=f"^{message} is out of memory"):
        with_retry(work)
    with pytest.raises(SystemExit, match=f"^gpustyle: {message} is out of memory"), one_line_errors("gpustyle"):
        work()


def test_a_gpu_too_full_to_start_is_one_line(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "mem_get_info", Mock(side_effect=torch.AcceleratorError("CUDA error: out of memory"))
    )
    with pytest.raises(GpustyleError, match="the device is out of memory"):
        Budget(None, torch.device("cuda", 0))


def test_other_errors_are_left_as_they_are():
    with pytest.raises(RuntimeError, match="negative dimension"), one_line_errors("gpustyle"):
        with_retry(lambda: torch.empty(-1))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that holds on to freed memory")
def test_memory_that_earlier_work_freed_does_not_count_as_in_use():
    ctypes.CDLL(None).malloc_trim(0)
    budget = Budget(psutil.Process().memory_info().rss + 200_000_000, torch.device("cpu"))
    pieces = [b"x" * 50_000 for _ in range(3000)]
    pieces = pieces[::-100]  # these pin the rest of the heap
    assert budget.spare_host_bytes < 100_000_000
    budget.require(150_000_000)
