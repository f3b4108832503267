"""Rectangles of pixels."""

from typing import NamedTuple

from torch import Tensor


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def right(self) -> int:
        return self.left + self.width

    def crop(self, image: Tensor) -> Tensor:  # [..., H, W] -> [..., height, width]
        return image[..., self.top : self.bottom, self.left : self.right]

    def grow(self, margin: int) -> "Window":
        return Window(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def intersect(self, other: "Window") -> "Window":
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def relative_to(self, outer: "Window") -> "Window":
        return self._replace(top=self.top - outer.top, left=self.left - outer.left)

    def split(self, height: int, width: int) -> list["Window"]:
        """Tiles of at most this size, row by row."""
        return [
            Window(top, left, height, width).intersect(self)
            for top in range(self.top, self.bottom, height)
            for left in range(self.left, self.right, width)
        ]
