"""`synthesize` and `replay`."""

from __future__ import annotations

import dataclasses
import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, overload

import torch
from torch import Tensor

from gpustyle.devices import choose_device
from gpustyle.errors import GpustyleError
from gpustyle.images.formats import check_pixel_limit
from gpustyle.images.picture import ImageLike, Picture, open_picture
from gpustyle.images.source_map import read_source_map
from gpustyle.memory import Budget
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.settings.definition import check_names, check_values
from gpustyle.settings.texture import ReplaySettings, TextureSettings
from gpustyle.texture import pyramid, strong
from gpustyle.texture.atlas import LONGEST_SAMPLE_SIDE, ROW
from gpustyle.texture.copying import Copying, Texture
from gpustyle.texture.lattice import Canvas
from gpustyle.texture.sample import Batch


@overload
def synthesize(
    sample: ImageLike, progress: Progress = no_progress, *, seeds: None = None, **settings: Any
) -> Texture: ...
@overload
def synthesize(
    sample: ImageLike | list[ImageLike], progress: Progress = no_progress, *, seeds: Iterable[int], **settings: Any
) -> list[Texture]: ...
@overload
def synthesize(
    sample: list[ImageLike], progress: Progress = no_progress, *, seeds: None = None, **settings: Any
) -> list[Texture]: ...
def synthesize(
    sample: ImageLike | list[ImageLike],
    progress: Progress = no_progress,
    *,
    seeds: Iterable[int] | None = None,
    **settings: Any,
) -> Texture | list[Texture]:
    """Grow a texture from a sample: a path, PIL image, array or tensor.

    Given a list of samples, or `seeds`, it returns a list: every seed of the first sample, then of the next. They are
    grown in batches, and each equals the texture that a call of its own gives.
    """
    many = isinstance(sample, list | tuple)
    pictures = [open_sample(source) for source in (sample if isinstance(sample, list | tuple) else [sample])]
    textures = dict(grow_all(pictures, settings_for_seeds(settings, seeds), progress))
    return [textures[key] for key in sorted(textures)] if many or seeds is not None else textures[0, 0]


def replay(source_map: str | os.PathLike[str] | Texture, image: ImageLike, **settings: Any) -> Texture:
    """Rearrange `image`, which is aligned with a texture's sample, as that sample was. Its values are not converted."""
    check_names(settings, ("device", "memory"))
    chosen = ReplaySettings(**check_values(ReplaySettings, settings))
    device, stopwatch = choose_device(chosen.device), Stopwatch()
    picture, budget = open_picture(image, "image", raw=True), Budget(chosen.memory_bytes, device)
    with stopwatch("read"):
        if isinstance(source_map, Texture):
            path, (rows, columns, size) = None, source_map.source_map
        else:
            path = Path(source_map).expanduser()
            rows, columns, size = read_source_map(path, lambda unpacked: budget.require(unpacked, unpacked))
        _check_size(picture, size, "the map's sample")
        budget.require(0, 6 * picture.channels * picture.height * picture.width)
        sources = rows.astype("int32", order="C")
        sources *= ROW
        sources += columns
        rendering = Copying(picture.read(device), torch.from_numpy(sources).to(device))
    chosen = dataclasses.replace(chosen, map_checksum=zlib.crc32(sources.data))
    texture = _texture(rendering, picture, chosen, stopwatch)
    texture.map_path = path
    return texture


def open_sample(source: ImageLike) -> Picture:
    picture = open_picture(source, "sample")
    if max(picture.height, picture.width) > LONGEST_SAMPLE_SIDE:
        size = f"{picture.width} x {picture.height}"
        raise GpustyleError(f"{picture.name} is {size}; a sample's sides are at most {LONGEST_SAMPLE_SIDE:,} pixels")
    return picture


def output_size(picture: Picture, settings: TextureSettings) -> tuple[int, int]:
    if settings.fill is not None:
        return picture.height, picture.width
    return settings.height or 2 * picture.height, settings.width or 2 * picture.width


def settings_for_seeds(values: dict[str, Any], seeds: Iterable[int] | None) -> list[TextureSettings]:
    if seeds is None:
        return [TextureSettings.resolve(**values)]
    if "seed" in values:
        raise GpustyleError("give seed or seeds, not both")
    if not isinstance(seeds, Iterable) or not (seeds := list(seeds)):
        raise GpustyleError(f"seeds must be a list of one or more whole numbers, not {seeds!r}")
    return [TextureSettings.resolve(**values, seed=seed) for seed in seeds]


def grow_all(
    pictures: list[Picture], by_seed: list[TextureSettings], progress: Progress
) -> Iterator[tuple[tuple[int, int], Texture]]:
    """Yield ((index of the sample, index of the seed), texture), batch by batch."""
    settings = by_seed[0]
    device = choose_device(settings.device)
    method = {"pyramid": pyramid, "strong": strong}[settings.method]
    masks = {
        name: open_picture(source, name)
        for name in ("sample_mask", "fill")
        if (source := getattr(settings, name)) is not None
    }
    groups = defaultdict(list)
    for i, picture in enumerate(pictures):
        check_pixel_limit(*output_size(picture, settings), "the texture")
        for mask in masks.values():
            _check_size(mask, (picture.height, picture.width), picture.name)
        # Transparency gives a sample a mask of its own, and so a batch of its own.
        groups[picture.height, picture.width, i if picture.has_alpha else None] += [(i, j) for j in range(len(by_seed))]

    done, total = 0, len(pictures) * len(by_seed)
    for (sample_height, sample_width, _), jobs in groups.items():
        height, width = output_size(pictures[jobs[0][0]], settings)
        bytes_each = method.bytes_needed(sample_height * sample_width, height * width, settings)
        budget = Budget(settings.memory_bytes, device)
        budget.require(0, bytes_each + method.SCRATCH_BYTES)
        usable, hole = _regions(pictures[jobs[0][0]], masks, device)
        size = max(min(budget.spare_device_bytes // 2, BATCH_BYTES[device.type]) // bytes_each, 1)
        for part in (jobs[start : start + size] for start in range(0, len(jobs), size)):

            def report(job: str, share: float, before: int = done, count: int = len(part)) -> None:
                progress(job, (before + share * count) / total)

            budget.require(0, bytes_each * len(part) + method.SCRATCH_BYTES)
            stopwatch = Stopwatch()
            with stopwatch("read"):
                images = {i: pictures[i].read(device) for i in dict(part)}
                colours = [images[i][:3] for i, _ in part]
                pixels = torch.stack(colours) if len(images) > 1 else colours[0][None]
            with stopwatch("solve"), torch.inference_mode():
                batch = Batch(pixels, usable, [by_seed[j].seed for _, j in part])
                sources = method.grow(batch, Canvas(height, width, settings.cyclic, hole), settings, report)
            done += len(part)
            for (i, j), own in zip(part, sources, strict=True):
                rendering = Copying(_kept_channels(images[i], pictures[i], hole is not None), own)
                share = Stopwatch()
                share.seconds.update({stage: seconds / len(part) for stage, seconds in stopwatch.seconds.items()})
                yield (i, j), _texture(rendering, pictures[i], by_seed[j], share, masks.values())


BATCH_BYTES = {"cpu": 2**26, "cuda": 2**34, "mps": 2**30}


def _regions(sample: Picture, masks: dict[str, Picture], device: torch.device) -> tuple[Tensor, Tensor | None]:
    """The pixels that may be copied, and those to be filled: bool [H, W]."""
    usable = sample.read_alpha(device) >= 0.5
    if sample.has_alpha and not usable.any():
        raise GpustyleError(f"{sample.name} is transparent everywhere, so there is nothing to sample")
    if mask := masks.get("sample_mask"):
        usable &= mask.read_mask(device) >= 0.5
        if not usable.any():
            raise GpustyleError(f"{mask.name} leaves nothing to sample: no opaque pixel of the sample is white in it")
    hole = None
    if fill := masks.get("fill"):
        hole = fill.read_mask(device) >= 0.5
        usable &= ~hole
        if not usable.any():
            raise GpustyleError(f"{fill.name} leaves nothing to sample: it is white over every usable pixel")
    return usable, hole


def _kept_channels(image: Tensor, picture: Picture, filling: bool) -> Tensor:  # [3 or 4, H, W] -> [C, H, W]
    """Grey stays grey. Only a fill keeps alpha, as only a fill keeps transparent pixels."""
    return image[2 if picture.is_grey else 0 : 4 if filling else 3]


def _check_size(picture: Picture, size: tuple[int, int], owner: str) -> None:
    if (picture.height, picture.width) != size:
        raise GpustyleError(
            f"{picture.name} is {picture.width} x {picture.height}, but must match {owner}: {size[1]} x {size[0]}"
        )


def _texture(
    rendering: Copying,
    picture: Picture,
    settings: TextureSettings | ReplaySettings,
    stopwatch: Stopwatch,
    masks: Iterable[Picture] = (),
) -> Texture:
    inputs = [picture, *masks]
    return Texture(
        rendering, settings=settings, inputs=inputs, stopwatch=stopwatch, bit_depth=picture.bit_depth, dpi=picture.dpi
    )
