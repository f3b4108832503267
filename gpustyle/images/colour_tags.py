"""Colour spaces that a file gives as a few numbers, and the ICC profiles that say the same."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_D65, _ILLUMINANT_C = (0.3127, 0.329), (0.31, 0.316)
_SRGB, _P3 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06), (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_SMPTE_C = (0.63, 0.34, 0.31, 0.595, 0.155, 0.07)

# By their codes in ITU-T H.273. Any other stands for sRGB's: browsers also show the video curves as that.
_CHROMATICITIES = {
    4: (*_ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: (*_D65, *_SMPTE_C),
    7: (*_D65, *_SMPTE_C),
    8: (*_ILLUMINANT_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
    22: (*_D65, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
_HDR_TRANSFERS = (16, 18)  # PQ and HLG


class ColourTags(NamedTuple):
    chromaticities: tuple[float, ...] = (*_D65, *_SRGB)  # x and y of white, red, green and blue
    gamma: float | None = None  # light is the value to this power; None for the curve of sRGB
    full_range: bool = True  # or else black is at 16 and white at 235, of 255
    is_hdr: bool = False

    @classmethod
    def from_codes(cls, primaries: int, transfer: int, full_range: bool = True) -> "ColourTags":
        chromaticities = _CHROMATICITIES.get(primaries, cls().chromaticities)
        return cls(chromaticities, _GAMMAS.get(transfer), full_range, transfer in _HDR_TRANSFERS)

    @classmethod
    def from_png(cls, encoding_gamma: float, chromaticities: Sequence[float]) -> "ColourTags":
        """Many programs write 1/2.2 to mean sRGB. A tag that is 0 or empty is absent."""
        gamma = 1 / encoding_gamma if encoding_gamma and abs(2.2 * encoding_gamma - 1) > 0.05 else None
        stated = len(chromaticities) == 8 and min(chromaticities[1::2]) > 0
        return cls(tuple(chromaticities) if stated else cls().chromaticities, gamma)

    def profile(self, grey: bool) -> bytes | None:
        """None for sRGB."""
        if self == ColourTags():
            return None

        import imagecodecs

        values = np.linspace(0, 1, 1021, dtype=np.float32)  # one for each 8-bit level, and three between
        if not self.full_range:
            values = ((values * 255 - 16) / 219).clip(0, 1)
        points = np.column_stack([np.reshape(self.chromaticities, (4, 2)), np.ones(4)])  # x, y and Y
        profile = imagecodecs.cms_profile(
            "gray" if grey else "rgb",
            whitepoint=points[0].tolist(),
            primaries=points[1:].ravel().tolist(),
            transferfunction=srgb_light(values) if self.gamma is None else values**self.gamma,
        )
        return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]  # its date may reach an output


def srgb_light(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def is_hdr_profile(profile: bytes) -> bool:
    """Recent profiles carry the code of their curve. Older ones only name it."""
    table = profile[132 : 132 + 12 * int.from_bytes(profile[128:132])]
    entries = struct.iter_unpack(">4sII", table[: len(table) // 12 * 12])
    tags = {name: profile[start : start + length] for name, start, length in entries if name in (b"cicp", b"desc")}
    if b"cicp" in tags:
        return int.from_bytes(tags[b"cicp"][9:10]) in _HDR_TRANSFERS
    return bool(re.search(rb"(?<![A-Z])(PQ|HLG)(?![A-Z])|ST[ _.]?2084", tags.get(b"desc", b"").replace(b"\0", b"")))
