"""Write gpustyle/ops/yunet/ from the wheel in which YuNet's authors publish it. Needs pyelftools.

    pip download yuface==2023.5.1 --no-deps --python-version 3.11 --platform manylinux2014_x86_64
    python scripts/face_weights.py yuface-*.whl

The weights are named arrays in the wheel's library, which is read and never run. They are only rearranged.
"""

import hashlib
import importlib
import io
import sys
import zipfile
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "gpustyle/ops/yunet"
WHEEL_SHA256 = "fd03270a672da75b89809a2c999d5728ef19c6e701408a4d0bc9c00480c864a0"
Arrays = dict[str, np.ndarray]


def arrays_in(library: bytes) -> Arrays:
    elf = importlib.import_module("elftools.elf.elffile").ELFFile(io.BytesIO(library))
    section = elf.get_section_by_name(".data")
    data, start = section.data(), section["sh_addr"]
    return {
        symbol.name: np.frombuffer(data, "<f4", symbol["st_size"] // 4, symbol["st_value"] - start)
        for symbol in elf.get_section_by_name(".dynsym").iter_symbols()
        if symbol.name.endswith(("_weight", "_bias"))
    }


def unit(arrays: Arrays, name: str, *sources: str) -> Arrays:
    """A 1x1 convolution and a depthwise 3x3 one, in torch's layout. Several sources are put side by side."""
    parts = []
    for source in sources:
        mix, mix_bias, spread, spread_bias = (
            arrays[f"{source}_{part}"] for part in ("pw_weight", "pw_bias", "dw_weight", "dw_bias")
        )
        count = len(mix_bias)
        parts.append(
            (mix.reshape(count, -1, 1, 1), mix_bias, spread.reshape(9, count).T.reshape(-1, 1, 3, 3), spread_bias)
        )
    keys = "mix", "mix_bias", "spread", "spread_bias"
    return {f"{name}.{key}": np.concatenate(part) for key, part in zip(keys, zip(*parts, strict=True), strict=True)}


def rearranged(arrays: Arrays) -> Arrays:
    # Published as 27 taps padded to 32, for BGR in 0..255.
    stem = arrays["backbone__model0_pw_weight"].reshape(16, 32)[:, :27].reshape(16, 3, 3, 3).transpose(0, 3, 1, 2)
    weights = {"stem": stem[:, ::-1] * 255, "stem_bias": arrays["backbone__model0_pw_bias"]}
    weights |= unit(arrays, "stage0", "backbone__model0_dp")
    for stage in range(1, 6):
        weights |= unit(arrays, f"stage{stage}a", f"backbone__model{stage}_dp1")
        weights |= unit(arrays, f"stage{stage}b", f"backbone__model{stage}_dp2")
    for level in range(3):
        weights |= unit(arrays, f"neck{level}", f"neck__lateral_convs__{level}")
        heads = (f"bbox_head__multi_level_{head}__{level}" for head in ("bbox", "cls", "obj"))
        weights |= unit(arrays, f"head{level}", *heads)
    return weights


def main(path: Path) -> None:
    if hashlib.sha256(path.read_bytes()).hexdigest() != WHEEL_SHA256:
        sys.exit(f"{path} is not the wheel that this script was written for.")
    with zipfile.ZipFile(path) as wheel:
        weights = rearranged(arrays_in(wheel.read("yuface/libfacedetection.so")))
        (FOLDER / "LICENSE").write_bytes(wheel.read("yuface-2023.5.1.dist-info/LICENSE"))
    np.savez(FOLDER / "weights.npz", allow_pickle=False, **weights)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
