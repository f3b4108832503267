"""Paths as people type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """`~/a.png` is in the home folder, and `~a.png` is only a name, on which `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
