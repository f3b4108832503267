"""Windows of a picture that is already in memory: a PIL image, an array or a tensor."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from gpustyle.errors import GpustyleError
from gpustyle.images import vips
from gpustyle.images.colour import ROUNDING, to_srgb
from gpustyle.images.decode import decode_pil, read_errors
from gpustyle.images.header import Header
from gpustyle.ops.window import Window

if TYPE_CHECKING:
    import PIL.Image


@dataclass
class ArrayPixels:
    """Holds a copy, since results are rendered later and the caller may reuse its buffer."""

    pixels: Tensor  # [H, W, C], uint8, uint16 or float32
    header: Header
    stored: "ArrayPixels | None" = None  # if the colours were converted
    reading_bytes = 0

    @classmethod
    @vips.letting_go()
    def from_pil(cls, source: "PIL.Image.Image", name: str, raw: bool) -> "ArrayPixels":
        _check_not_empty(source.size, name)
        with read_errors(name):
            decoded = decode_pil(source)
        image = to_srgb(decoded, raw, name)
        header = Header.of(decoded, image)
        stored = cls.from_pil(source, name, raw=True) if header.stored_profile else None
        return cls(torch.from_numpy(vips.upright_array(image)), header, stored)

    @classmethod
    def from_array(cls, source: np.ndarray | Tensor, name: str) -> "ArrayPixels":
        _check_not_empty(tuple(source.shape), name)
        stored = _copy(source, name)
        pixels = _channels_last(stored, isinstance(source, Tensor), name)
        if pixels.is_floating_point():
            low, high = torch.stack(torch.aminmax(stored)).tolist()
            if not -ROUNDING <= low <= high <= 1 + ROUNDING:
                found = f"values from {low:.4g} to {high:.4g}" if low <= high else "NaN"
                raise GpustyleError(f"{name} holds {found}; floats must be from 0 to 1 (use uint8 for 0 to 255)")
            pixels.clamp_(0, 1)
        height, width, channels = pixels.shape
        return cls(pixels, Header(height, width, channels, bit_depth=8 if pixels.dtype == torch.uint8 else 16))

    def reader(self, top_down: bool) -> Callable[[Window], Tensor]:  # -> [h, w, C]
        return lambda window: self.pixels[window.top : window.bottom, window.left : window.right]

    def as_stored(self) -> "ArrayPixels":
        return self.stored or self

    def digest(self) -> str:
        digest = hashlib.sha256(repr(self.header).encode())
        for rows in self.as_stored().pixels.split(256):
            digest.update(rows.cpu().numpy().tobytes())
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"pixels": self.pixels.cpu().numpy()}  # torch cannot unpickle uint16

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, pixels=torch.from_numpy(state["pixels"]))


def _check_not_empty(shape: tuple[int, ...], name: str) -> None:
    if 0 in shape:
        raise GpustyleError(f"{name} has no pixels: its shape is {shape}")


def _copy(source: np.ndarray | Tensor, name: str) -> Tensor:
    kind = str(source.dtype).removeprefix("torch.") if isinstance(source, Tensor) else source.dtype.name
    is_float = kind.startswith(("float", "bfloat"))
    if not is_float and kind not in ("uint8", "uint16", "bool"):
        raise GpustyleError(
            f"{name} holds {kind}, whose range is ambiguous; give uint8 (0 to 255), uint16 (0 to 65535), "
            "float (0 to 1) or bool"
        )
    if isinstance(source, Tensor):
        pixels = source.detach().to(torch.float32 if is_float else source.dtype, copy=True)
    else:
        pixels = torch.from_numpy(np.array(source, dtype="float32" if is_float else kind, order="C"))
    return pixels.to(torch.uint8) * 255 if kind == "bool" else pixels


def _channels_last(pixels: Tensor, from_torch: bool, name: str) -> Tensor:  # -> [H, W, C]
    """A picture of at most 4 x 4 always fits both layouts, so for it each library's own convention holds."""
    shape = tuple(pixels.shape)
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 2:
        return pixels[..., None]
    first, last = (pixels.ndim == 3 and pixels.shape[axis] <= 4 for axis in (0, -1))
    if not (first or last):
        raise GpustyleError(
            f"{name} has shape {shape}; expected one picture as [H, W], [H, W, C] or [C, H, W], with 1 to 4 channels"
        )
    if first and last and pixels.shape[1] > 4:
        raise GpustyleError(
            f"{name} has shape {shape}, which is ambiguous: it could be [H, W, C] or [C, H, W]; "
            "give a strip this thin as a PIL image or a file"
        )
    return pixels.permute(1, 2, 0) if first and (from_torch or not last) else pixels
