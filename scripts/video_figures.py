"""Remake the README's loop, and the pictures of docs/video.md."""

import tempfile
from pathlib import Path
from typing import Any

import av
from gallery import row, stacked
from PIL import Image, ImageDraw

import gpustyle

ROOT = Path(__file__).parents[1]
CLIP, FIGURES = ROOT / "configs/images/city.mp4", ROOT / "docs/images"
SHOWN = 0, 50, 99


def main() -> None:
    with av.open(str(CLIP)) as movie:
        clip = [frame.to_image() for frame in movie.decode(video=0)]

    frames = painted()
    forth = [frame.resize((540, 303), Image.Resampling.LANCZOS) for frame in frames[:44:2]]
    loop = forth + forth[-2:0:-1]
    loop[0].save(FIGURES / "video.webp", save_all=True, append_images=loop[1:], duration=80, quality=40)
    rows = [row([each[number] for number in SHOWN]) for each in (clip, frames)]
    stacked(rows).save(FIGURES / "video_frames.jpg", quality=78, optimize=True)

    keyframe = gpustyle.stylize(clip[50], "morisot-villa", device="cpu").to_pil()
    ImageDraw.Draw(keyframe).ellipse((300, 190, 390, 280), outline="#d22", width=9)
    frames = painted(keyframe=[(50, keyframe)])
    figure = row([frames[number] for number in SHOWN], ["frame 0", "frame 50: the keyframe", "frame 99"])
    figure.save(FIGURES / "video_keyframe.jpg", quality=78, optimize=True)


def painted(**settings: Any) -> list[Image.Image]:
    with tempfile.TemporaryDirectory() as scratch:
        video = gpustyle.paint_video(CLIP, output=Path(scratch, "frames"), device="cpu", **settings)
        return [Image.open(path).convert("RGB") for path in sorted(video.path.iterdir())]


if __name__ == "__main__":
    main()
