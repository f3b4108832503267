"""Getting to work quickly."""

import gc
import importlib


def load_torch() -> None:
    """Torch makes many objects that live for ever. Collecting among them, now and at exit, would take 0.4 s."""
    gc.disable()
    try:
        importlib.import_module("torch")
        gc.freeze()
    finally:
        gc.enable()
