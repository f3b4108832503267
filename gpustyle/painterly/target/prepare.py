"""What one solve paints: a window of the photo, as a painter would lay it in."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from gpustyle.ops.sampling import Pyramid, resize
from gpustyle.ops.window import Window
from gpustyle.painterly.method import method_for
from gpustyle.painterly.scribbles import Guidance
from gpustyle.painterly.source.prepare import Source
from gpustyle.painterly.statistics import guides_of
from gpustyle.painterly.target.palette import Palette
from gpustyle.painterly.target.people import People, find_people
from gpustyle.painterly.target.photo import Photo
from gpustyle.painterly.target.underpainting import underpaint
from gpustyle.settings.look import Look
from gpustyle.settings.painterly import PainterlySettings


@dataclass(frozen=True, eq=False)
class Target:
    window: Window
    tile: Window  # the part of the window that is kept; the rest is its halo
    paint: Pyramid  # what strokes are fitted to, in the channels that are pasted
    overview_octave: int
    own_colours: Tensor  # [3, H, W]: the same in the photo's colours, YCbCr
    detail: Pyramid  # the `detail` setting from place to place
    guides: Pyramid | None = None  # matched to the source's guides
    people: People | None = None

    @functools.cached_property
    def overview(self) -> Pyramid:
        return self.paint.from_octave(self.overview_octave)

    def coloured(self, palette: float) -> Tensor:  # [3, H, W]
        return torch.lerp(self.own_colours, self.paint.image, palette)


def prepare_target(
    photo: Photo,
    tile: Window,
    detail_mask: Tensor | None,  # [H, W]
    palette: Palette | None,
    source: Source,
    settings: PainterlySettings,
    guidance: Guidance | None = None,
) -> Target:
    extent, octave, look = photo.colours.extent, photo.overview_octave, settings.look
    detail = photo.pixels.new_full((1, *(-(-side // 2 ** (octave + 2)) for side in extent)), settings.detail)
    if detail_mask is not None:
        detail.add_(resize(detail_mask[None], detail.shape[1:]), alpha=settings.most_detail - settings.detail)

    if palette and method_for(settings).underpaints:
        people = find_people(photo, look)
        paint, own_colours = underpaint(photo, palette, guidance, people, detail, source.atlas.manner, look)
        guides = Pyramid(_guides(photo, people, guidance, look), extent)
        return Target(photo.window, tile, Pyramid(paint), octave, own_colours, Pyramid(detail, extent), guides, people)

    colours = photo.colours.image
    if palette:
        smooth = photo.overview.image
        change = palette(smooth, photo.heights(smooth.shape[1])).sub_(smooth)
        colours = colours.add(resize(change, extent), alpha=settings.palette)
    return Target(photo.window, tile, Pyramid(colours[:1]), octave, colours, Pyramid(detail, extent))


def _guides(photo: Photo, people: People, guidance: Guidance | None, look: Look) -> Tensor:  # [G, h, w]
    """Skin and calm places ask for fewer intrusions than none, so as to get the fewest. Busy places ask for some."""
    clutter = photo.clutter / (photo.overview.octave(3)[:1] + 0.1)
    calm = clutter.div_(look.calm_clutter).square_().neg_().clamp_(min=-20).exp_()
    asked = calm.mul_(-look.calm_smoothness).add_(0.7)
    asked.sub_(resize(people.likeness, calm.shape[1:]), alpha=look.skin_smoothness)
    guides = guides_of(photo.heights(calm.shape[1]), asked, look)
    if guidance is None:
        return guides
    # Half way between the painting's two values, a place has no wish either way.
    on_painting, on_photo = look.scribble_weight
    places = resize(guidance.places, calm.shape[1:]).square().clamp_(max=1.5)
    return torch.cat([guides, places.mul_(on_photo).add_(on_painting / 2)])
