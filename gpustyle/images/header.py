"""What is known of a picture before its pixels are read."""

from dataclasses import dataclass

from gpustyle.images import vips
from gpustyle.images.colour import STORED_PROFILE
from gpustyle.images.decode import Decoded


@dataclass(frozen=True)
class Header:
    height: int
    width: int
    channels: int  # 1 grey, 2 grey and alpha, 3 RGB, 4 RGB and alpha
    bit_depth: int
    dpi: vips.Dpi | None = None
    lossy: bool = False
    decoder_bytes: int = 0
    profile: bytes | None = None  # the ICC profile of the converted pixels
    stored_profile: bytes | None = None  # of RGB that had to be converted

    @classmethod
    def of(cls, decoded: Decoded, converted: vips.Image) -> "Header":
        """The header of a decoded picture, once it is `converted` to sRGB and turned upright."""
        stored = decoded.image
        order = -1 if vips.orientation(stored) >= 5 else 1
        height, width = (stored.height, stored.width)[::order]
        across, down = (round(per_mm * vips.MM_PER_INCH, 1) for per_mm in (stored.xres, stored.yres)[::order])
        return cls(
            height,
            width,
            converted.bands,
            bit_depth=8 if converted.format == "uchar" else 16,
            dpi=(across, down) if min(across, down) > vips.MM_PER_INCH else None,  # 1 per mm stands for none
            lossy=decoded.lossy,
            decoder_bytes=decoded.decoder_bytes,
            profile=vips.field(converted, vips.PROFILE),
            stored_profile=vips.field(converted, STORED_PROFILE),
        )

    @property
    def bytes(self) -> int:
        return self.height * self.width * self.channels * self.bit_depth // 8
