"""Checking samples and masks, and growing textures in batches, since a small one alone leaves a GPU idle."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import ImageLike, Picture, open_picture
from gpustyle.memory import Budget, with_retry
from gpustyle.ops.chunks import BATCH_ELEMENTS
from gpustyle.ops.modes import plain_torch
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture import pyramid, strong
from gpustyle.texture.batch import Batch, Masks
from gpustyle.texture.grid import Domain
from gpustyle.texture.histogram import survey
from gpustyle.texture.light import even_light
from gpustyle.texture.normals import is_normal_map
from gpustyle.texture.positions import LONGEST_SAMPLE_SIDE
from gpustyle.texture.result import Texture
from gpustyle.texture.sheet import Sheet, aligned_sheets, check_aligned

# The most that one batch holds. With this, every index into a batch also fits in 32 bits.
BATCH_BYTES = {"cpu": 2**28, "cuda": 2**33, "mps": 2**30}
MOST_PIXELS = 2**31 - 2**22  # of one texture and its margin, for the same reason
_BYTES_PER_ELEMENT = 24  # of the piece of a step that is being worked through


class Request(NamedTuple):
    """One texture to grow."""

    sample: Sheet
    settings: TextureSettings


class Synthesis:
    """Grows the textures whose settings differ from `settings` in their seed alone."""

    def __init__(self, settings: TextureSettings) -> None:
        self.settings, self.device = settings, choose_device(settings.device)
        self.method = {"pyramid": pyramid, "strong": strong}[settings.method]
        given = {"sample_mask": settings.sample_mask, "fill": settings.fill}
        self.masks = {name: open_picture(source, name) for name, source in given.items() if source is not None}
        self.maps = [open_picture(source, "map", raw=True) for (source,) in settings.maps or ()]

    def open_samples(self, sources: Sequence[ImageLike]) -> list[Sheet]:
        """One for each source, or one for all if they are mixed."""
        return [self.open_sample(*sources)] if self.settings.mix and sources else list(map(self.open_sample, sources))

    def open_sample(self, *sources: ImageLike) -> Sheet:
        """Refuse what the headers rule out."""
        sample = Sheet([open_picture(source, "sample") for source in sources])
        if max(sample.height, sample.width) > LONGEST_SAMPLE_SIDE:
            raise GpustyleError(
                f"{sample.name} is {sample.width} x {sample.height}; "
                f"a sample has at most {LONGEST_SAMPLE_SIDE:,} pixels on a side"
            )
        for mask, picture in itertools.product(self.masks.values(), sample.pictures):
            check_aligned(mask, (picture.height, picture.width), picture.name)
        self.map_sheets(sample)
        height, width = self.output_size(sample)
        if height * width > MOST_PIXELS:
            raise GpustyleError(f"width x height is {width} x {height}; a texture has at most {MOST_PIXELS:,} pixels")
        return sample

    def output_size(self, sample: Sheet) -> tuple[int, int]:
        return self.settings.output_size(max(part.height for part in sample.parts), sample.width)

    def map_sheets(self, sample: Sheet) -> list[Sheet]:
        return aligned_sheets(self.maps, sample.parts, [picture.name for picture in sample.pictures])

    def grow_all(self, requests: Sequence[Request], progress: Progress) -> Iterator[tuple[int, Texture]]:
        """Each texture, batch by batch, after the index of its request."""
        waiting, done = sorted(range(len(requests)), key=lambda index: _batch_key(requests[index])), 0
        while done < len(requests):
            together = self.next_batch(requests[index] for index in waiting[done:])

            def report(activity: str, share: float, before: int = done, count: int = len(together)) -> None:
                progress(activity, (before + share * count) / len(requests))

            yield from zip(waiting[done:], self.grow(together, report), strict=False)
            done += len(together)

    def next_batch(self, requests: Iterable[Request]) -> list[Request]:
        """As many of the first requests as can grow together now. It takes at most one more from `requests`."""
        _, alike = next(itertools.groupby(requests, _batch_key))
        first, budget = next(alike), Budget(self.settings.memory_bytes, self.device)
        budget.require(0, self.bytes_needed(first.sample, 1))
        masks = self.read_masks(first.sample) if self.masks or _is_masked(first.sample) else None  # now that they fit
        needed = functools.partial(self.bytes_needed, first.sample, masks=masks)
        budget.require(0, needed(1))
        room = min(budget.spare_device_bytes, BATCH_BYTES[self.device.type])
        fitting = itertools.takewhile(lambda count: needed(count) <= room, itertools.count(2))
        return [first, *(request for _, request in zip(fitting, alike, strict=False))]

    def bytes_needed(self, sample: Sheet, count: int, masks: Masks | None = None) -> int:
        """For a batch of `count` textures from samples of this size. A tight mask or a large hole takes more."""
        sample_pixels, output_pixels = sample.height * sample.width, math.prod(self.output_size(sample))
        held = self.method.bytes_held(sample, masks, output_pixels, self.settings)
        elements = self.method.largest_step(sample_pixels, output_pixels, self.settings)
        channels = sum(sheet.pictures[0].channels for sheet in self.map_sheets(sample))
        held += channels * (12 * sample_pixels + output_pixels)
        return count * held + _BYTES_PER_ELEMENT * min(count * elements, BATCH_ELEMENTS[self.device.type])

    @plain_torch()
    def read_masks(self, sample: Sheet) -> Masks:
        usables, contexts, (hole, *_) = zip(*map(self._masks_of, sample.pictures), strict=True)
        return Masks(sample.assemble(usables), sample.assemble(contexts), hole)

    def grow(self, requests: Sequence[Request], progress: Progress = no_progress) -> Iterator[Texture]:
        """`requests` come from `next_batch`."""
        stopwatch, samples, first = Stopwatch(), [request.sample for request in requests], requests[0].sample
        with stopwatch("read"), plain_torch():
            usable, context, hole = self.read_masks(first)
            images = {sample: self._read(sample, usable) for sample in dict.fromkeys(samples)}
            pixels = torch.stack([images[each][:3] for each in samples]) if len(images) > 1 else images[first][None, :3]
            maps = {sheet: sheet.read(self.device) for sheet in self.map_sheets(first)}
        with stopwatch("solve"), plain_torch(), torch.inference_mode():
            seeds = [request.settings.seed for request in requests]
            batch = Batch(pixels, usable, seeds, first.parts, context, [image[None] for image in maps.values()])
            domain = Domain(*self.output_size(first), self.settings.cyclic, hole)
            layouts = with_retry(lambda: self.method.grow(batch, domain, self.settings, progress))
        for (sample, settings), layout in zip(requests, layouts, strict=True):
            share, inputs = Stopwatch(), [*sample.pictures, *self.masks.values(), *self.maps]
            share.seconds.update({stage: seconds / len(requests) for stage, seconds in stopwatch.seconds.items()})
            # Grey stays grey. Only a fill keeps alpha, since only a fill keeps transparent pixels.
            channels = images[sample][2 if sample.is_grey else 0 : 3 if hole is None else 4]
            texture = Texture(sample, channels, layout, settings, share, inputs)
            texture.maps = [Texture(*each, layout, settings, Stopwatch(), inputs) for each in maps.items()]
            yield texture

    def _read(self, sample: Sheet, usable: Tensor) -> Tensor:  # bool [H, W] -> [3 or 4, H, W]
        image = sample.read(self.device)
        if self.settings.light_strength != 0 and not is_normal_map(survey(image, usable)):
            for part in sample.parts:
                even_light(part.crop(image[:3]), part.crop(usable), self.settings.light_strength)
        return image

    def _masks_of(self, sample: Picture) -> Masks:
        alpha = sample.read_alpha(self.device)
        usable = context = alpha > alpha.amax() / 2
        hole = None
        if not usable.any():
            raise GpustyleError(f"{sample.name} is transparent everywhere, so there is nothing to sample")
        if mask := self.masks.get("sample_mask"):
            usable = usable & (mask.read_mask(self.device) >= 0.5)
            if not usable.any():
                raise GpustyleError(f"{mask.name} leaves nothing to sample: it is black over all of {sample.name}")
        if fill := self.masks.get("fill"):
            hole = fill.read_mask(self.device) >= 0.5
            usable, context = usable & ~hole, context & ~hole
            if not usable.any():
                raise GpustyleError(f"{fill.name} leaves nothing to sample: it is white over every usable pixel")
        return Masks(usable, context, hole)


def _batch_key(request: Request) -> tuple[int, int, int]:
    """Equal for requests that can share a batch."""
    sample = request.sample
    return sample.height, sample.width, _is_masked(sample) and id(sample)


def _is_masked(sample: Sheet) -> bool:
    """Alpha is a mask of the sample's own, and so are a mix's gaps."""
    return len(sample.pictures) > 1 or sample.pictures[0].has_alpha
