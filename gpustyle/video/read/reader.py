"""What the readers of every kind of clip have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol, Self

import cv2
import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images.input_file import InputFile
from gpustyle.images.picture import Size
from gpustyle.settings.video import LONGEST_SIDE
from gpustyle.video.colour import REC_709, Coding
from gpustyle.video.cuts import THUMBNAIL

LazyFrame = Callable[[], np.ndarray]  # -> [H, W, 3 or 4], uint8 sRGB. Call it before asking for the next, or never
See = Callable[[np.ndarray, float], None]  # is given each frame's thumbnail, and the share of the clip that is read


@dataclass(frozen=True)
class Survey:
    """What one pass over a clip finds."""

    size: Size
    times: Sequence[int]  # in ticks: when each frame starts, and when the last one ends
    tick: Fraction  # seconds
    entries: Sequence[int]  # the frames at which decoding can start
    has_alpha: bool = False
    has_sound: bool = False
    coding: Coding = REC_709  # for a movie that is made from it
    plays: int = 0  # of an animation; 0 is for ever


class NotAClip(GpustyleError):
    """As a mask, it may yet be a picture."""

    @classmethod
    def still(cls, name: str) -> Self:
        return cls(f"{name} is a still picture; paint it with gpustyle stylize, or give a folder of frames")


class Reader(Protocol):
    name: str
    files: list[InputFile]

    def survey(self, see: See) -> Survey: ...

    def decode(self, entry: int, survey: Survey) -> Iterator[LazyFrame]:
        """Every frame from one of the survey's entries on."""


def thumbnail_of(pixels: np.ndarray) -> np.ndarray:  # [H, W, 3 or 4] -> [h, w, 3]
    return cv2.resize(pixels, THUMBNAIL[::-1], interpolation=cv2.INTER_AREA)[..., :3]


def check_size(size: Size, name: str) -> None:
    if max(size) > LONGEST_SIDE:
        raise GpustyleError(f"{name} is {size[1]} x {size[0]}; the limit for video is {LONGEST_SIDE} pixels on a side")
