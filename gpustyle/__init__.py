"""Repaint photos with the brushwork of a painting, and grow textures from a sample."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from gpustyle.errors import GpustyleError
from gpustyle.version import __version__

if TYPE_CHECKING:
    from gpustyle.painterly.painter import Painter, stylize
    from gpustyle.result import Result
    from gpustyle.texture.api import replay, synthesize

__all__ = ["GpustyleError", "Painter", "Result", "__version__", "replay", "stylize", "synthesize"]

# Otherwise matrix products round differently with each number of threads, which can change a stroke.
os.environ.setdefault("MKL_CBWR", "AUTO,STRICT")

# These load torch, which takes a second, so they are imported on first use.
_MODULE_OF = {
    "Painter": "painterly.painter",
    "stylize": "painterly.painter",
    "Result": "result",
    "replay": "texture.api",
    "synthesize": "texture.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gpustyle' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpustyle.{_MODULE_OF[name]}"), name)
