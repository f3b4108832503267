"""Turning the `device` setting into a device that exists."""

import re
import warnings

import torch

from gpustyle.errors import GpustyleError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return _best_device()
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise GpustyleError(f"device must be auto, cpu, cuda, cuda:N or mps, not {name!r}")
    device = torch.device(name)
    present = torch.get_device_module(device).device_count()
    if (device.index or 0) >= present:
        raise GpustyleError(f"device {name} is not available: torch finds {present} {device.type} devices")
    # Tensors are kept by device, and a caller may change which one plain "cuda" means.
    device = torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else device
    if device.type == "cuda" and not has_kernels(device.index):
        raise GpustyleError(f"device {name} cannot be used: {_lack_of_kernels(device.index)}")
    return device


def has_kernels(gpu: int) -> bool:
    """Machine code runs on later GPUs of its own generation, and PTX is compiled for any later one."""
    if torch.version.hip:  # AMD's architectures have no such order
        return True
    major, minor = torch.cuda.get_device_capability(gpu)
    for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(torch.cuda.get_arch_list())):
        built = divmod(int(number), 10)
        # Suffix a ties code to one model, and f to one generation.
        latest = built if suffix == "a" else (built[0], 9) if kind == "sm" or suffix else (major, minor)
        if built <= (major, minor) <= latest:
            return True
    return False


def _best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    current = torch.cuda.current_device()
    for gpu in (current, *range(torch.cuda.device_count())):
        if has_kernels(gpu):
            return torch.device("cuda", gpu)
    warnings.warn(f"using the CPU: {_lack_of_kernels(current)}", stacklevel=1)  # from one place, so it shows once
    return torch.device("cpu")


def _lack_of_kernels(gpu: int) -> str:
    major, minor = torch.cuda.get_device_capability(gpu)
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(gpu)} "
        f"(compute capability {major}.{minor}); pytorch.org has builds for other GPUs"
    )


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    threads = torch.get_num_threads()
    return f"cpu ({threads} thread{'s' * (threads > 1)})" if device.type == "cpu" else str(device)
