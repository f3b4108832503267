"""`synthesize` and `replay`."""

from __future__ import annotations

import dataclasses
import os
import zlib
from collections.abc import Iterable
from typing import Any, overload

import torch

from gpustyle.devices import choose_device
from gpustyle.images.paths import user_path
from gpustyle.images.picture import ImageLike, open_picture
from gpustyle.images.source_map import read_source_map
from gpustyle.memory import Budget
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.settings.definition import check_names, check_values
from gpustyle.settings.texture import ReplaySettings, settings_for_seeds
from gpustyle.texture.copying import Copying, Texture, check_aligned
from gpustyle.texture.positions import ROW
from gpustyle.texture.synthesis import Request, Synthesis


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
    by_seed, is_list = settings_for_seeds(settings, seeds), isinstance(sample, list | tuple)
    sources: Any = sample if is_list else [sample]
    synthesis = Synthesis(by_seed[0])
    requests = [Request(picture, each) for picture in map(synthesis.open_sample, sources) for each in by_seed]
    textures = dict(synthesis.grow_all(requests, progress))
    return [textures[index] for index in range(len(requests))] if is_list or seeds is not None else textures[0]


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
            path = user_path(source_map)
            rows, columns, size = read_source_map(path, lambda unpacked: budget.require(unpacked, unpacked))
        check_aligned(picture, size, "the map's sample")
        budget.require(0, 6 * picture.channels * picture.height * picture.width)
        sources = rows.astype("int32", order="C")
        sources *= ROW
        sources += columns
        rendering = Copying(picture.read(device), torch.from_numpy(sources).to(device))
    chosen = dataclasses.replace(chosen, map_checksum=zlib.crc32(sources.data))
    return Texture(rendering, chosen, [picture], stopwatch, path)
