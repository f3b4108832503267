"""From the colours that a file stores to 8- or 16-bit sRGB or grey, with alpha last, and back."""

import numpy as np
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.colour_tags import is_hdr_profile
from gpustyle.images.decode import Decoded

ROUNDING = 1e-3  # how far arithmetic may have carried a float outside 0..1
STORED_PROFILE = "stored-profile"  # the field in which converted RGB keeps the profile that it had
_INTENT = {"intent": "relative", "black_point_compensation": True}


def to_srgb(decoded: Decoded, raw: bool, name: str) -> vips.Image:
    """With `raw`, grey and RGB values are data, and stay as they are."""
    image = decoded.image if raw else _with_profile(decoded, name)
    if image.interpretation in ("lab", "labq", "labs"):
        return image.colourspace("rgb16" if image.format == "short" else "srgb")
    if image.format in ("float", "double"):
        image = (image * 65535 + 0.5).cast("ushort")
    elif image.format == "uint":
        image = image.cast("ushort", shift=True)
    if image.format not in ("uchar", "ushort"):
        raise GpustyleError(f"cannot read {name}: its samples are {image.format}; save it with 8 or 16 unsigned bits")

    count = 4 if image.interpretation == "cmyk" else 1 if image.bands < 3 else 3
    colour = image[:count] if count == 4 else vips.as_plain(image[:count])
    profile, stored_profile = vips.field(image, vips.PROFILE), None
    if count == 4:
        colour = _transform(colour) if profile else _subtract_inks(colour)
    elif profile and not raw and _needs_transform(colour):
        colour, stored_profile = (_transform(colour), profile) if count == 3 else (_transform_grey(colour), None)
    converted = vips.as_plain(colour.bandjoin(image[count]) if image.bands > count else colour)
    if stored_profile:
        vips.set_blob(converted, STORED_PROFILE, stored_profile)
    return converted


@vips.letting_go()
def from_srgb(image: Tensor, profile: bytes) -> Tensor:  # [3, h, w] in 0..1
    """Into the colour space of an RGB profile."""
    srgb = vips.from_array((image * 65535).round_().permute(1, 2, 0).cpu().numpy().astype(np.uint16))
    lab = srgb.icc_import(input_profile="srgb", **_INTENT).copy()
    vips.set_blob(lab, vips.PROFILE, profile)
    converted = lab.icc_export(depth=16, **_INTENT)
    return torch.from_numpy(converted.numpy() / np.float32(65535)).permute(2, 0, 1).to(image.device)


def suits_output(profile: bytes, bit_depth: int, stored_bit_depth: int) -> bool:
    """A scanner's profile may convert one way only, and linear light has bands in its shadows once it loses bits."""
    try:
        middle_grey = from_srgb(torch.full((3, 1, 1), 0.5), profile)
    except vips.Error:
        return False
    return bit_depth >= stored_bit_depth or bool(middle_grey.min() > 0.35)


def check_float_range(image: vips.Image, name: str) -> None:
    """Floats outside 0..1 would be clipped. For a file of floats, this reads it through."""
    if image.format in ("float", "double") and image.interpretation != "lab":
        low, high = vips.compute(image, image.stats).numpy()[0, :2]
        if not -ROUNDING <= low <= high <= 1 + ROUNDING:
            raise GpustyleError(f"{name} holds values from {low:.4g} to {high:.4g}; floats must be from 0 to 1")


def _with_profile(decoded: Decoded, name: str) -> vips.Image:
    image, tags = decoded.image.copy(), decoded.colour_tags
    profile = tags.profile(grey=image.bands < 3) if tags else vips.field(image, vips.PROFILE)
    if tags.is_hdr if tags else is_hdr_profile(profile or b""):
        raise GpustyleError(f"cannot read {name}: it is HDR (PQ or HLG); export it in standard range (SDR)")
    image.remove(vips.PROFILE)
    if profile:
        vips.set_blob(image, vips.PROFILE, profile)
    return image


def _subtract_inks(inks: vips.Image) -> vips.Image:
    """CMYK with no profile, as browsers show it."""
    light = inks.invert()
    return (light[:3] * light[3] / (255 if inks.format == "uchar" else 65535) + 0.5).cast(inks.format)


def _transform(colour: vips.Image) -> vips.Image:
    return colour.icc_transform("srgb", embedded=True, depth=8 if colour.format == "uchar" else 16, **_INTENT)


def _transform_grey(grey: vips.Image) -> vips.Image:
    """By a table of every level. libvips would interpolate between a few, and lose the shadows."""
    import imagecodecs

    levels = np.arange(2**8, dtype=np.uint8) if grey.format == "uchar" else np.arange(2**16, dtype=np.uint16)
    table = imagecodecs.cms_transform(
        levels[None],
        grey.get(vips.PROFILE),
        imagecodecs.cms_profile("srgb"),
        colorspace="gray",
        outcolorspace="rgb",
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE | imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION,
    )
    return grey.maplut(vips.from_array(table[..., 1:2]))


def _needs_transform(colour: vips.Image) -> bool:
    """The many profiles that describe sRGB are skipped, since they would cost time and add rounding errors."""
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    lattice = np.stack(np.meshgrid(*[levels] * colour.bands), axis=-1).reshape(-1, len(levels), colour.bands)
    probe = vips.from_array(lattice)
    vips.set_blob(probe, vips.PROFILE, colour.get(vips.PROFILE))
    return bool(np.abs(_transform(probe).numpy().astype(int) - lattice).max() > 1)
