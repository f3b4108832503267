"""Getting to work quickly."""

import gc
import importlib
import os


def tune_environment() -> None:
    """Torch reads these when it loads, here and in the workers that this process starts."""
    # Huge pages make large CPU tensors several times cheaper to allocate.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # When another program holds a core, threads that spin long for each other can be a hundred times slower.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")


def load_torch() -> None:
    """Torch makes many objects that live for ever. Collecting among them, now and at exit, would take 0.4 s."""
    gc.disable()
    try:
        importlib.import_module("torch")
        gc.freeze()
    finally:
        gc.enable()
