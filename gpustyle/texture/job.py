"""One call's work: check the samples and masks, then grow the textures in batches."""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.picture import ImageLike, Picture, open_picture
from gpustyle.memory import Budget, with_retry
from gpustyle.ops.modes import plain_torch
from gpustyle.progress import Progress, Stopwatch
from gpustyle.settings.texture import TextureSettings
from gpustyle.texture import pyramid, strong
from gpustyle.texture.atlas import LONGEST_SAMPLE_SIDE
from gpustyle.texture.copying import Copying, Texture, check_aligned
from gpustyle.texture.lattice import Canvas, sweep_bytes
from gpustyle.texture.sample import Batch

# The most that one batch holds. With this, every index into a batch also fits in 32 bits.
BATCH_BYTES = {"cpu": 2**28, "cuda": 2**33, "mps": 2**30}
MOST_PIXELS = 2**31 - 2**22  # of one texture and its margin, for the same reason

Key = tuple[int, int]  # which sample, and which seed


class Job:
    def __init__(self, samples: list[ImageLike], by_seed: list[TextureSettings]) -> None:
        """`by_seed` differ only in their seeds. Only headers are read here."""
        self.by_seed, self.settings = by_seed, by_seed[0]
        self.method = {"pyramid": pyramid, "strong": strong}[self.settings.method]
        self.device = choose_device(self.settings.device)
        self.samples = [open_picture(source, "sample") for source in samples]
        self.keys = [(i, j) for i in range(len(samples)) for j in range(len(by_seed))]
        given = {"sample_mask": self.settings.sample_mask, "fill": self.settings.fill}
        self.masks = {name: open_picture(source, name) for name, source in given.items() if source is not None}
        for i, sample in enumerate(self.samples):
            if max(sample.height, sample.width) > LONGEST_SAMPLE_SIDE:
                raise GpustyleError(
                    f"{sample.name} is {sample.width} x {sample.height}; "
                    f"a sample has at most {LONGEST_SAMPLE_SIDE:,} pixels on a side"
                )
            for mask in self.masks.values():
                check_aligned(mask, (sample.height, sample.width), sample.name)
            height, width = self.output_size(i)
            if height * width > MOST_PIXELS:
                raise GpustyleError(
                    f"width x height is {width} x {height}; a texture has at most {MOST_PIXELS:,} pixels"
                )

    def output_size(self, index: int) -> tuple[int, int]:
        return self.settings.output_size(self.samples[index].height, self.samples[index].width)

    def run(self, progress: Progress) -> Iterator[tuple[Key, Texture]]:
        done = 0
        for keys in self._batches():

            def report(job: str, share: float, before: int = done, count: int = len(keys)) -> None:
                progress(job, (before + share * count) / len(self.keys))

            yield from zip(keys, self._grow(keys, report), strict=True)
            done += len(keys)

    def _batches(self) -> Iterator[list[Key]]:
        alike = defaultdict(list)
        for i, j in self.keys:
            sample = self.samples[i]
            alike[sample.height, sample.width, sample.has_alpha and i + 1].append((i, j))  # alpha is a mask of its own
        for (sample_height, sample_width, _), keys in alike.items():
            height, width = self.output_size(keys[0][0])
            each = self.method.bytes_needed(sample_height * sample_width, height * width, self.settings)
            scratch = sweep_bytes(height * width, self.device)
            while keys:
                budget = Budget(self.settings.memory_bytes, self.device)
                budget.require(0, each + scratch)
                room = min(budget.spare_device_bytes - scratch, BATCH_BYTES[self.device.type])
                count = max(room // (each + scratch - sweep_bytes(0, self.device)), 1)
                yield keys[:count]
                keys = keys[count:]

    def _grow(self, keys: list[Key], progress: Progress) -> Iterator[Texture]:
        stopwatch, first = Stopwatch(), keys[0][0]
        with stopwatch("read"), plain_torch():
            usable, hole = self._regions(self.samples[first])
            images = {i: self.samples[i].read(self.device) for i in dict(keys)}
            pixels = torch.stack([images[i][:3] for i, _ in keys]) if len(images) > 1 else images[first][None, :3]
        with stopwatch("solve"), plain_torch(), torch.inference_mode():
            batch = Batch(pixels, usable, [self.by_seed[j].seed for _, j in keys])
            canvas = Canvas(*self.output_size(first), self.settings.cyclic, hole)
            sources = with_retry(lambda: self.method.grow(batch, canvas, self.settings, progress))
        for (i, j), own in zip(keys, sources, strict=True):
            sample, share = self.samples[i], Stopwatch()
            share.seconds.update({stage: seconds / len(keys) for stage, seconds in stopwatch.seconds.items()})
            # Grey stays grey. Only a fill keeps alpha, since only a fill keeps transparent pixels.
            channels = images[i][2 if sample.is_grey else 0 : 3 if hole is None else 4]
            copying = Copying(channels, own.clone() if len(keys) > 1 else own)
            yield Texture(copying, self.by_seed[j], [sample, *self.masks.values()], share)

    def _regions(self, sample: Picture) -> tuple[Tensor, Tensor | None]:
        """The pixels that may be copied, and those to be filled: bool [H, W]."""
        alpha = sample.read_alpha(self.device)
        usable, hole = alpha > alpha.amax() / 2, None
        if not usable.any():
            raise GpustyleError(f"{sample.name} is transparent everywhere, so there is nothing to sample")
        if mask := self.masks.get("sample_mask"):
            usable &= mask.read_mask(self.device) >= 0.5
            if not usable.any():
                raise GpustyleError(f"{mask.name} leaves nothing to sample: it is black over all of {sample.name}")
        if fill := self.masks.get("fill"):
            hole = fill.read_mask(self.device) >= 0.5
            usable &= ~hole
            if not usable.any():
                raise GpustyleError(f"{fill.name} leaves nothing to sample: it is white over every usable pixel")
        return usable, hole
