"""From the colours that a file stores to 8- or 16-bit sRGB or grey, with alpha last."""

import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images import vips

ROUNDING = 1e-3  # how far arithmetic may have carried a float outside 0..1


def to_srgb(image: vips.Image, raw: bool, name: str) -> vips.Image:
    """With `raw`, grey and RGB values are data, and stay as they are."""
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
    has_profile = vips.field(image, vips.PROFILE) is not None
    if count == 4 and not has_profile:
        colour = _subtract_inks(colour)
    elif count == 4 or (has_profile and not raw and _needs_transform(colour)):
        colour = _transform(colour)[: min(count, 3)]
    return vips.as_plain(colour.bandjoin(image[count]) if image.bands > count else colour)


def check_float_range(image: vips.Image, name: str) -> None:
    """Floats outside 0..1 would be clipped. For a file of floats, this reads it through."""
    if image.format in ("float", "double") and image.interpretation != "lab":
        low, high = vips.compute(image, image.stats).numpy()[0, :2]
        if not -ROUNDING <= low <= high <= 1 + ROUNDING:
            raise GpustyleError(f"{name} holds values from {low:.4g} to {high:.4g}; floats must be from 0 to 1")


def _subtract_inks(inks: vips.Image) -> vips.Image:
    """CMYK with no profile, as browsers show it."""
    light = inks.invert()
    return (light[:3] * light[3] / (255 if inks.format == "uchar" else 65535) + 0.5).cast(inks.format)


def _transform(colour: vips.Image) -> vips.Image:
    return colour.icc_transform(
        "srgb",
        embedded=True,
        intent="relative",
        black_point_compensation=True,
        depth=8 if colour.format == "uchar" else 16,
    )


def _needs_transform(colour: vips.Image) -> bool:
    """The many profiles that describe sRGB are skipped, since they would cost time and add rounding errors."""
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    lattice = np.stack(np.meshgrid(*[levels] * colour.bands), axis=-1).reshape(-1, len(levels), colour.bands)
    probe = vips.from_array(lattice)
    vips.set_blob(probe, vips.PROFILE, colour.get(vips.PROFILE))
    return bool(np.abs(_transform(probe).numpy().astype(int) - lattice).max() > 1)
