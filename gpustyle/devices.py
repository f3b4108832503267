"""Turning the `device` setting into a device that exists."""

import re

import torch

from gpustyle.errors import GpustyleError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise GpustyleError(f"device must be auto, cpu, cuda, cuda:N or mps, not {name!r}")
    device = torch.device(name)
    present = torch.get_device_module(device).device_count()
    if (device.index or 0) >= present:
        raise GpustyleError(f"device {name} is not available: torch finds {present} {device.type} devices")
    # Tensors are kept by device, and a caller may change which one plain "cuda" means.
    return torch.device("cuda", torch.cuda.current_device()) if name == "cuda" else device


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    threads = torch.get_num_threads()
    return f"cpu ({threads} thread{'s' * (threads > 1)})" if device.type == "cpu" else str(device)
