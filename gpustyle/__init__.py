"""Repaint photos with the brushwork of a painting, and grow textures from a sample."""

import importlib
from typing import TYPE_CHECKING, Any

from gpustyle.bundled import PAINTINGS
from gpustyle.errors import GpustyleError
from gpustyle.version import __version__

if TYPE_CHECKING:
    from gpustyle.analogies.api import analogy
    from gpustyle.images.picture import Picture, open_picture
    from gpustyle.memory import release_idle_memory
    from gpustyle.painterly.api import Painter, stylize
    from gpustyle.result import Result
    from gpustyle.settings.tasks import describe_settings
    from gpustyle.texture.api import replay, synthesize
    from gpustyle.video.api import paint_video

__all__ = [
    "PAINTINGS",
    "GpustyleError",
    "Painter",
    "Picture",
    "Result",
    "__version__",
    "analogy",
    "describe_settings",
    "open_picture",
    "paint_video",
    "release_idle_memory",
    "replay",
    "stylize",
    "synthesize",
]

# These are imported on first use, since most of them load torch, which takes a second.
_MODULE_OF = {
    "Painter": "painterly.api",
    "stylize": "painterly.api",
    "Result": "result",
    "Picture": "images.picture",
    "open_picture": "images.picture",
    "describe_settings": "settings.tasks",
    "release_idle_memory": "memory",
    "analogy": "analogies.api",
    "paint_video": "video.api",
    "replay": "texture.api",
    "synthesize": "texture.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gpustyle' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gpustyle.{_MODULE_OF[name]}"), name)
