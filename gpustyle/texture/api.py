"""`synthesize` and `replay`."""

from __future__ import annotations

import dataclasses
import os
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, Literal, cast, overload

from gpustyle.devices import choose_device
from gpustyle.images.paths import user_path
from gpustyle.images.picture import ImageLike, open_picture
from gpustyle.images.source_map import read_source_map
from gpustyle.memory import Budget
from gpustyle.ops.window import Window
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.settings.definition import check_names, check_values
from gpustyle.settings.texture import ReplaySettings, settings_for_seeds
from gpustyle.texture.drawing import drawing_bytes
from gpustyle.texture.layout import Layout
from gpustyle.texture.result import Texture
from gpustyle.texture.sheet import aligned_sheets
from gpustyle.texture.synthesis import Request, Synthesis


@overload
def synthesize(
    sample: ImageLike, progress: Progress = no_progress, *, seeds: None = None, **settings: Any
) -> Texture: ...
@overload
def synthesize(
    sample: list[ImageLike],
    progress: Progress = no_progress,
    *,
    mix: Literal[True],
    seeds: None = None,
    **settings: Any,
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
    grown in batches, and each equals the texture that a call of its own gives. With `mix`, the samples make one
    texture. With `maps`, each texture has its `.maps`.
    """
    by_seed, is_list = settings_for_seeds(settings, seeds), isinstance(sample, list | tuple)
    sources: Any = sample if is_list else [sample]
    synthesis = Synthesis(by_seed[0])
    requests = [Request(sheet, each) for sheet in synthesis.open_samples(sources) for each in by_seed]
    textures = dict(synthesis.grow_all(requests, progress))
    is_one = seeds is None and len(requests) == 1 and (by_seed[0].mix or not is_list)
    return textures[0] if is_one else [textures[index] for index in range(len(requests))]


@overload
def replay(source_map: str | os.PathLike[str] | Texture, image: ImageLike, **settings: Any) -> Texture: ...
@overload
def replay(source_map: str | os.PathLike[str] | Texture, image: list[ImageLike], **settings: Any) -> list[Texture]: ...
def replay(
    source_map: str | os.PathLike[str] | Texture, image: ImageLike | list[ImageLike], **settings: Any
) -> Texture | list[Texture]:
    """Rearrange `image`, which is aligned with a texture's sample, as that sample was. Its values are not converted.

    Given a list, it returns a list. A mix takes one image for each of its samples to make one texture.
    """
    check_names(settings, ("device", "memory"))
    chosen, is_list = ReplaySettings(**check_values(ReplaySettings, settings)), isinstance(image, list | tuple)
    device, sources = choose_device(chosen.device), cast(Sequence[ImageLike], image if is_list else [image])
    pictures, budget = [open_picture(each, "image", raw=True) for each in sources], Budget(chosen.memory_bytes, device)
    if isinstance(source_map, Texture):
        path, stored = None, source_map.stored_map
    else:
        path = user_path(source_map)
        stored = read_source_map(path, lambda unpacked: budget.require(unpacked, unpacked))
    parts = [Window(*part) for part in stored.parts]
    names = [f"the map's sample {number}" for number in range(1, len(parts) + 1)]
    sheets = aligned_sheets(pictures, parts, names if len(parts) > 1 else ["the map's sample"])
    layout = Layout.load(stored, device)
    held = (6 * sheet.height * sheet.width + drawing_bytes(layout) for sheet in sheets)
    budget.require(0, sum(each * sheet.pictures[0].channels for each, sheet in zip(held, sheets, strict=True)))
    chosen, textures = dataclasses.replace(chosen, map_checksum=zlib.crc32(layout.sources.cpu().numpy().data)), []
    for sheet in sheets:
        stopwatch = Stopwatch()
        with stopwatch("read"):
            textures.append(Texture(sheet, sheet.read(device), layout, chosen, stopwatch, pictures, path))
    return textures if is_list else textures[0]
