"""Time gpustyle beside G'MIC, and print the tables of docs/performance.md.

Needs Linux or macOS, and `gmic` on the PATH for the comparisons (apt-get install gmic).
"""

import argparse
import platform
import shutil
import tempfile
from pathlib import Path

from gpustyle.cli.startup import tune_environment

tune_environment()  # as the command does, and before torch loads

# ruff: noqa: E402
import torch
from benchmarks import analogies, large, painting, studio, textures, video
from benchmarks.bench import Bench

from gpustyle.bundled import SAMPLES
from gpustyle.devices import choose_device, describe_device

SECTIONS = {
    "peer": painting.beside_peer,
    "warm": painting.warm,
    "stages": painting.stages,
    "features": painting.features,
    "experiment": painting.experiment,
    "studio": studio.changes,
    "analogies": analogies.sizes,
    "video": video.clips,
    "textures": textures.beside_peer,
    "texture-features": textures.features,
    "paget": textures.paget_table,
    "print": large.one_print,
    "large": large.sizes,
}
IMAGES = Path(__file__).parents[1] / "configs/images"
SLOW = ["large", "print"]  # these need 10 GB of disk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"Any of {', '.join(SECTIONS)}. By default, all but {SLOW}.")
    parser.add_argument("--photo", type=Path, default=SAMPLES / "mountains.jpg", help="It is resized for each row.")
    parser.add_argument("--painting", type=Path, default=SAMPLES / "starry_night.jpg")
    parser.add_argument("--sample", type=Path, default=IMAGES / "paint.png")
    parser.add_argument("--clip", type=Path, default=IMAGES / "city.mp4", help="One shot.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=3, help="gpustyle's times are the median of this many runs.")
    parser.add_argument("--no-peer", action="store_true", help="Leave G'MIC out.")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is named {unknown.pop()}")

    device, peer = choose_device(arguments.device), None if arguments.no_peer else shutil.which("gmic")
    print(f"{describe_device(device)}, {platform.platform(terse=True)}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (path.resolve() for path in (arguments.photo, arguments.painting, arguments.sample, arguments.clip))
        photo, painted, sample, clip = inputs
        bench = Bench(photo, painted, sample, clip, device, peer, arguments.repeats, Path(scratch))
        for name in arguments.sections or [name for name in SECTIONS if name not in SLOW]:
            print(f"\n### {name}\n")
            for number, row in enumerate(SECTIONS[name](bench)):
                if number == 0:
                    print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
                print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()
