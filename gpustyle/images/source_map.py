"""The source-map file: for each pixel of a texture, the pixel of the sample that it copies.

It is a NumPy .npz archive with no pickle. Format 1 holds `format`, `sample_size` as (height, width), and `rows` and
`columns`, which are uint16 arrays of the texture's shape.
"""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpustyle.errors import GpustyleError
from gpustyle.images.atomic import atomic_write

MAP_FORMAT = 1


class SourceMap(NamedTuple):
    rows: np.ndarray  # uint16 [H, W]
    columns: np.ndarray  # uint16 [H, W]
    sample_size: tuple[int, int]  # height, width


def write_source_map(source_map: SourceMap, path: Path) -> None:
    # `np.savez_compressed` writes the same, but its compression level is fixed and several times slower.
    with atomic_write(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, value in {"format": MAP_FORMAT, **source_map._asdict()}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, value)


def read_source_map(path: Path, require: Callable[[int], None]) -> SourceMap:
    """`require` is told how many bytes the map unpacks to, and can refuse before any is read."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            unpacked: int = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            require(unpacked)
            if (version := int(archive["format"])) != MAP_FORMAT:
                raise GpustyleError(f"source map {path} has format {version}; this gpustyle reads format {MAP_FORMAT}")
            height, width = map(int, archive["sample_size"])
            rows, columns = np.asarray(archive["rows"]), np.asarray(archive["columns"])
    except GpustyleError:
        raise
    except OSError as error:
        raise GpustyleError(f"source map {path} cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, MemoryError):
        raise GpustyleError(f"source map {path} is damaged, or was not written by --save-map") from None
    if not (rows.dtype == columns.dtype == np.uint16 and rows.shape == columns.shape and rows.ndim == 2 and rows.size):
        raise GpustyleError(f"source map {path} is damaged: rows and columns must be uint16 arrays of one 2-D shape")
    if rows.max() >= height or columns.max() >= width:
        raise GpustyleError(f"source map {path} is damaged: it points outside its {width} x {height} sample")
    return SourceMap(rows, columns, (height, width))
