"""Sharing a CPU's cores among threads that each do tensor work."""

from concurrent.futures import ThreadPoolExecutor

import torch


def tensor_thread(cores: int) -> ThreadPoolExecutor:
    """One thread whose tensor work uses this many cores. With more threads than cores, OpenMP's sleep between steps."""
    own, thread = torch.get_num_threads(), ThreadPoolExecutor(1)
    thread.submit(torch.get_num_threads)  # a thread's first call would otherwise reset its count
    thread.submit(torch.set_num_threads, cores).result()
    torch.set_num_threads(own)  # that also set the default for new threads
    return thread
