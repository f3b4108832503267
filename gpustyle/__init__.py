"""Repaint photos with the brushwork of a painting, and grow textures from a sample."""

import importlib
from typing import TYPE_CHECKING, Any

from gpustyle.errors import GpustyleError
from gpustyle.version import __version__

if TYPE_CHECKING:
    from gpustyle.analogies.api import analogy
    from gpustyle.painterly.api import Painter, stylize
    from gpustyle.result import Result
    from gpustyle.texture.api import replay, synthesize
    from gpustyle.video.api import paint_video

__all__ = [
    "GpustyleError",
    "Painter",
    "Result",
    "__version__",
    "analogy",
    "paint_video",
    "replay",
    "stylize",
    "synthesize",
]

# These load torch, which takes a second, so they are imported on first use.
_MODULE_OF = {
    "Painter": "painterly.api",
    "stylize": "painterly.api",
    "Result": "result",
    "analogy": "analogies.api",
    "paint_video": "video.api",
    "replay": "texture.api",
    "synthesize": "texture.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gpustyle' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpustyle.{_MODULE_OF[name]}"), name)
