"""The formats that outputs are written in, and what each can hold."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpustyle.errors import GpustyleError

MAX_PIXELS = 4_000_000_000
MAX_SIDE = 1_000_000
_BUFFERED_ROWS = 1200  # held between the stages of a streaming write


@dataclass(frozen=True)
class Format:
    name: str
    saver: str | None  # the libvips operation, which WebP does without
    options: Mapping[str, Any]
    longest_side: int = MAX_SIDE
    holds_alpha: bool = True
    holds_16_bits: bool = False
    # Opaque and with alpha, for encoders that take the whole picture at once.
    whole_bytes_per_pixel: tuple[int, int] = (0, 0)

    def encoder_bytes(self, height: int, width: int, channels: int, bit_depth: int) -> int:
        """About how much memory it takes to write such a picture."""
        buffered = min(height, _BUFFERED_ROWS) * width * channels * bit_depth // 8
        return buffered + height * width * self.whole_bytes_per_pixel[channels in (2, 4)]


# Deflate level 2 is the fastest that shrinks a painting much.
PNG = Format("PNG", "pngsave_target", {"compression": 2, "filter": "sub"}, holds_16_bits=True)
JPEG = Format(
    "JPEG",
    "jpegsave_target",
    {"Q": 95, "subsample_mode": "off"},
    longest_side=65_500,
    holds_alpha=False,
)
TIFF = Format(
    "TIFF",
    "tiffsave_target",
    {"tile": True, "tile_width": 256, "tile_height": 256, "compression": "deflate", "level": 2, "resunit": "inch"},
    holds_16_bits=True,
)
WEBP = Format("WebP", None, {"quality": 95, "method": 2}, longest_side=16_383, whole_bytes_per_pixel=(16, 48))
AVIF = Format(
    "AVIF",
    "heifsave_target",
    {"Q": 85, "compression": "av1", "effort": 0, "subsample_mode": "off", "bitdepth": 8},
    longest_side=16_384,
    whole_bytes_per_pixel=(48, 64),
)

_BY_SUFFIX = {".png": PNG, ".jpg": JPEG, ".jpeg": JPEG, ".tif": TIFF, ".tiff": TIFF, ".webp": WEBP, ".avif": AVIF}


def names_format(path: Path) -> bool:
    return path.suffix.lower() in _BY_SUFFIX


def format_of(path: Path) -> Format:
    if not names_format(path):
        raise GpustyleError(f"cannot write {path}: its name must end in one of {', '.join(_BY_SUFFIX)}")
    return _BY_SUFFIX[path.suffix.lower()]


def check_pixel_limit(height: int, width: int, name: str) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise GpustyleError(
            f"{name} is {width} x {height} pixels; the limit is {MAX_PIXELS:,} pixels, and {MAX_SIDE:,} on a side"
        )
