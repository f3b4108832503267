"""The scans at the scale of the output. Strokes take their paint from here."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from gpustyle.images.picture import Picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid, blur, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.render.bristles import brushed_up
from gpustyle.painterly.source.atlas import Atlas
from gpustyle.settings.look import SurfaceLook

MOST_PIXELS = 48_000_000
MADE_UP_PIXELS = 3_000_000, 16_000_000  # beyond the first, made-up paint is half as fine as the output
ENOUGH = 2.0  # a scan can be enlarged this much as it is


def density_for(paintings: Sequence[Picture], places: Sequence[Window], zoom: float, most_zoom: float) -> float:
    """Pixels of the surface to one of the atlas, along a side. `zoom` is the same for the output."""
    zoom = min(2 ** (math.ceil(4 * math.log2(zoom)) / 4), most_zoom)  # photos of about one size share a surface
    side = math.sqrt(places[-1].bottom * max(at.width for at in places))
    plenty, most = (math.sqrt(pixels) / side for pixels in MADE_UP_PIXELS)
    scanned, made_up = max(map(scanned_density, paintings, places)), min(max(zoom / ENOUGH, plenty), most)
    return max(min(zoom, scanned if scanned * 1.3 >= made_up else made_up, math.sqrt(MOST_PIXELS) / side), 1)


class Surface:
    """Both of its pyramids span the atlas. Chroma is held more coarsely than luma, as an eye sees it."""

    def __init__(self, atlas: Atlas, density: float, look: SurfaceLook) -> None:
        self.density, self.scans, extent = density, atlas.scans, atlas.paint.extent
        coarse = max(density / 2, 1)
        lumas, chromas = zip(*(_read(atlas, n, density, coarse, look) for n in range(len(atlas.places))), strict=True)
        luma, chroma = _stacked(lumas, density, extent), _stacked(chromas, coarse, extent)
        ground = resize(blur(atlas.paint.image[:1], 2), chroma.shape[1:])
        self.luma = Pyramid(luma, extent)
        self.chroma = Pyramid(torch.cat([ground, chroma]), extent)  # after the luma that the paint's ridges stand on


def _read(atlas: Atlas, number: int, density: float, coarse: float, look: SurfaceLook) -> tuple[Tensor, Tensor]:
    """One painting's luma, [1, H, W], and its chroma, [2, h, w]."""
    painting, at, device = atlas.paintings[number], atlas.places[number], atlas.device
    size, small = ((round(at.bottom * d) - round(at.top * d), round(at.width * d)) for d in (density, coarse))
    if density == 1:
        luma, chroma = at.crop(atlas.paint.image).tensor_split([1])
    elif scanned_density(painting, at) * 1.3 >= density:
        with painting.held():
            luma, colours = painting.read_luma(device, size), to_ycc(painting.read(device, small)[:3])
        luma, chroma = _restored(_unbarred(luma, atlas, at), look.restoration), _unbarred(colours, atlas, at)[1:]
    else:
        luma, chroma = brushed_up(_unbarred(to_ycc(painting.read(device)[:3]), atlas, at), size, small, look)
    return luma, chroma


def _restored(luma: Tensor, strength: float) -> Tensor:  # [1, H, W]
    """Sharper by what a read between pixels will take away. Shifted sums are several times faster than `blur`."""
    restored, inner = luma.clone(), luma[:, 1:-1, 1:-1]
    around = (luma[:, :-2, 1:-1] + luma[:, 2:, 1:-1]).add_(luma[:, 1:-1, :-2]).add_(luma[:, 1:-1, 2:])
    restored[:, 1:-1, 1:-1].sub_(around.sub_(inner, alpha=4), alpha=strength / 4)
    return restored


def _unbarred(image: Tensor, atlas: Atlas, at: Window) -> Tensor:  # [1 or 3, H, W]
    """Where a mask bars the painting, the atlas's filling takes its place."""
    if not atlas.is_masked:
        return image
    filling = at.crop(atlas.paint.image[: len(image)])
    is_usable = resize(at.crop(atlas.usable)[None].float(), image.shape[1:]) > 0.99
    return torch.where(is_usable, image, resize(filling, image.shape[1:]))


def _stacked(parts: Sequence[Tensor], density: float, extent: tuple[int, int]) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    return torch.cat([F.pad(part, (0, round(extent[1] * density) - part.shape[2])) for part in parts], 1)


def scanned_density(painting: Picture, place: Window) -> float:
    """Pixels of the scan to one of the atlas, along a side."""
    return math.sqrt(painting.height * painting.width / (place.height * place.width))
