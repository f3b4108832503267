"""Reading and writing pictures. Importing this package loads neither torch nor libvips."""

import importlib
from typing import TYPE_CHECKING, Any

from gpustyle.images.atomic import write_text

if TYPE_CHECKING:
    from gpustyle.images.encode import write_image

__all__ = ["write_image", "write_text"]


def __getattr__(name: str) -> Any:
    if name != "write_image":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("gpustyle.images.encode").write_image
