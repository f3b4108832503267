"""The source-map file: for each pixel of a texture, the pixel of the sample that it comes from.

It is a NumPy .npz archive with no pickle. Format 1 holds `format` and the fields of a `SourceMap`, and is written for
plain copies of one sample. Format 2 adds `parts`, and the fields of a `Blend` if the seams are feathered.
"""

import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images.atomic import atomic_write

MAP_FORMATS = (1, 2)
WIDEST_FEATHER = 16
NO_SLOPE = -1  # tones are left as they are


class SourceMap(NamedTuple):
    rows: np.ndarray  # uint16 [H, W]
    columns: np.ndarray  # uint16 [H, W]
    sample_size: tuple[int, int]  # height, width


class Blend(NamedTuple):
    """The sites whose patches are blended, 2^level pixels apart."""

    level: int
    feather: int
    slope: int
    cyclic: bool
    site_rows: np.ndarray  # uint16 [h, w]
    site_columns: np.ndarray  # uint16 [h, w]
    usable: np.ndarray  # bool, of the sample's size
    hole: np.ndarray | None  # likewise, for a fill
    context: np.ndarray | None  # likewise: what shows around the hole


class StoredMap(NamedTuple):
    source_map: SourceMap
    parts: Sequence[tuple[int, int, int, int]]  # the top, left, height and width of each sample, which may be several
    blend: Blend | None


def write_source_map(stored: StoredMap, path: Path) -> None:
    entries = {"format": 1, **stored.source_map._asdict()}
    if stored.blend or len(stored.parts) > 1:
        entries |= {"format": 2, "parts": stored.parts, **(stored.blend._asdict() if stored.blend else {})}
    # `np.savez_compressed` writes the same, but its compression level is fixed and several times slower.
    with atomic_write(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, value in entries.items():
            if value is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, value)


def read_source_map(path: Path, require: Callable[[int], None]) -> StoredMap:
    """`require` is told how many bytes the map unpacks to, and can refuse before any is read."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            unpacked: int = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            require(unpacked)
            if (version := int(archive["format"])) not in MAP_FORMATS:
                raise GpustyleError(f"source map {path} has format {version}; this gpustyle reads formats 1 and 2")
            stored = _unpacked(archive, version)
    except GpustyleError:
        raise
    except OSError as error:
        raise GpustyleError(f"source map {path} cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, MemoryError):
        raise GpustyleError(f"source map {path} is damaged, or was not written by --save-map") from None
    if fault := _fault(stored):
        raise GpustyleError(f"source map {path} is damaged: {fault}")
    return stored


def _unpacked(archive: Mapping[str, np.ndarray], version: int) -> StoredMap:
    height, width = map(int, archive["sample_size"])
    source_map = SourceMap(np.asarray(archive["rows"]), np.asarray(archive["columns"]), (height, width))
    if version == 1:
        return StoredMap(source_map, [(0, 0, height, width)], None)
    parts = [(int(top), int(left), int(rows), int(columns)) for top, left, rows, columns in archive["parts"]]
    if "feather" not in archive:
        return StoredMap(source_map, parts, None)
    sites = np.asarray(archive["site_rows"]), np.asarray(archive["site_columns"])
    fill = (np.asarray(archive["hole"]), np.asarray(archive["context"])) if "hole" in archive else (None, None)
    level, feather, slope, cyclic = (int(archive[name]) for name in Blend._fields[:4])
    blend = Blend(level, feather, slope, bool(cyclic), *sites, np.asarray(archive["usable"]), *fill)
    return StoredMap(source_map, parts, blend)


def _fault(stored: StoredMap) -> str | None:
    (rows, columns, size), parts, blend = stored
    for down, across in [(rows, columns), *([(blend.site_rows, blend.site_columns)] if blend else [])]:
        if not (
            down.dtype == across.dtype == np.uint16 and down.shape == across.shape and down.ndim == 2 and down.size
        ):
            return "rows and columns must be uint16 arrays of one 2-D shape"
        if down.max() >= size[0] or across.max() >= size[1]:
            return f"it points outside its {size[1]} x {size[0]} sample"
    boxes = np.array(parts).reshape(-1, 4)
    ends = boxes[:, :2] + boxes[:, 2:]
    if not parts or boxes.min() < 0 or tuple(ends.max(0)) != size or ends[-1, 0] != size[0]:
        return "its parts do not make up its sample"
    if blend is None:
        return None
    if not (
        0 < blend.feather <= WIDEST_FEATHER
        and 0 <= blend.level < blend.feather.bit_length()
        and blend.slope >= NO_SLOPE
    ):
        return "its level, feather or slope is out of range"
    masks = [mask for mask in (blend.usable, blend.hole, blend.context) if mask is not None]
    if (
        blend.site_rows.shape != tuple(-(-length >> blend.level) for length in rows.shape)
        or any(mask.dtype != bool or mask.shape != size for mask in masks)
        or (blend.hole is not None and rows.shape != size)
    ):
        return "its sites or masks have the wrong shape"
    return None
