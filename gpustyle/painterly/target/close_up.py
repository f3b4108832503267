"""The photo at the scales of the touches."""

from typing import NamedTuple

from gpustyle.images.picture import Picture
from gpustyle.ops.colour import to_ycc
from gpustyle.ops.sampling import Pyramid
from gpustyle.painterly.target.people import find_crowd
from gpustyle.painterly.target.photo import Photo, opaque
from gpustyle.painterly.tiling import Tiling
from gpustyle.settings.look import TargetLook


class CloseUp(NamedTuple):
    colours: Pyramid  # YCbCr, over the canvas
    crowd: Pyramid  # 1 over the faces that show only this close


def close_ups(picture: Picture, photo: Photo, tiling: Tiling, look: TargetLook) -> list[CloseUp]:
    """One for each level. The first has the pixels that the canvas was made from, so every size of output shares it."""
    nobody, finer = Pyramid(photo.pixels.new_zeros(1, 1, 1)), tiling.touches[1:]
    first = CloseUp(Pyramid(to_ycc(photo.opaque), tiling.canvas), nobody)
    if not finer:
        return [first]
    rgb = Pyramid(opaque(picture.read(photo.pixels.device, tiling.size_at(finer[-1].zoom))))
    images = [rgb.octave(octave) for octave in reversed(range(len(finer)))]
    crowd = Pyramid(find_crowd(images[0], tiling.canvas, look))
    return [first, *(CloseUp(Pyramid(to_ycc(image), tiling.canvas), crowd) for image in images)]
