"""The part of a picture that a user asks for."""

from gpustyle.errors import GpustyleError
from gpustyle.ops.window import Window

Rectangle = tuple[int, int, int, int]  # top, left, height, width


def window_in(rectangle: Rectangle, height: int, width: int) -> Window:
    part = Window(*rectangle)
    if min(part.height, part.width) < 1 or part.intersect(Window(0, 0, height, width)) != part:
        raise GpustyleError(f"window {tuple(part)} is not inside a picture of {width} x {height}")
    return part
