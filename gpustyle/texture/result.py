"""What `synthesize` and `replay` return."""

import os
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from gpustyle.images.destination import check_distinct, check_writable, with_ending
from gpustyle.images.paths import user_path
from gpustyle.images.picture import Picture
from gpustyle.images.source_map import SourceMap, StoredMap, write_source_map
from gpustyle.progress import Progress, Stopwatch, no_progress
from gpustyle.result import Result
from gpustyle.settings.common import CommonSettings
from gpustyle.texture.drawing import rendering_of
from gpustyle.texture.layout import Layout
from gpustyle.texture.positions import halves
from gpustyle.texture.sheet import Sheet


def map_paths(texture: Path, maps: Sequence[Picture]) -> list[Path]:
    return [with_ending(texture, f"_{each.path.stem if each.path else number}") for number, each in enumerate(maps, 1)]


class Texture(Result):
    def __init__(
        self,
        sheet: Sheet,
        image: Tensor,  # [C, h, w]: what is drawn of the sheet
        layout: Layout,
        settings: CommonSettings,
        stopwatch: Stopwatch,
        others: Sequence[Picture] = (),  # that had a say in the layout
        map_path: Path | None = None,  # the file that it was replayed from
    ) -> None:
        super().__init__(
            rendering_of(image, layout, is_mix=len(sheet.parts) > 1),
            settings=settings,
            inputs=[*sheet.pictures, *others],
            stopwatch=stopwatch,
            bit_depth=max(picture.bit_depth for picture in sheet.pictures),
            dpi=sheet.pictures[0].dpi,
        )
        self._layout, self._parts, self._sample_size = layout, sheet.parts, (sheet.height, sheet.width)
        self.maps: list[Texture] = []  # one for each kind of map that was grown with it
        self._map_path = map_path and map_path.absolute()

    @property
    def source_map(self) -> SourceMap:
        """For each pixel, the row and column of the sample that it comes from."""
        return SourceMap(*halves(self._layout.pixel_sources()), self._sample_size)

    @property
    def stored_map(self) -> StoredMap:
        return StoredMap(self.source_map, self._parts, self._layout.blend())

    @property
    def input_paths(self) -> list[Path | None]:
        return [*super().input_paths, self._map_path]

    def save_maps(self, path: str | os.PathLike[str], progress: Progress = no_progress) -> list[Path]:
        """Write each of `maps` beside the texture at `path`, with the name of its own file, or its number, added."""
        paths = map_paths(user_path(path), [each.inputs[0] for each in self.maps])
        check_distinct(paths)
        return [each.save(own, progress) for each, own in zip(self.maps, paths, strict=True)]

    def save_map(self, path: str | os.PathLike[str]) -> Path:
        """Write the source map, for `replay`."""
        path = check_writable(path, self.input_paths)
        with self._stopwatch("save"):
            write_source_map(self.stored_map, path)
        return path
