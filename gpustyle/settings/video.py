"""The settings of `video`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from gpustyle.errors import GpustyleError
from gpustyle.settings.definition import FRAME, ImageSetting, setting, settings_of
from gpustyle.settings.painterly import PainterlySettings

LONGEST_SIDE = 8192
FOLDER_FPS = 24


@dataclass(frozen=True, kw_only=True)
class VideoSettings(PainterlySettings):
    task: ClassVar[str] = "video"

    preset: Literal["default", "fast"] = setting("default", "Values for all other settings. fast is for previews.")
    size: int | None = setting(
        None, "The output's long side, in pixels. By default, the clip's.", within=(16, LONGEST_SIDE)
    )
    mask: ImageSetting = setting(
        None, "Where to paint: a picture, or a clip with a matte for each frame. Black comes back untouched."
    )
    keyframe: ImageSetting = setting(
        None, "A painted frame, to carry through its shot. Frames are counted from 0.", columns=(FRAME, "IMAGE")
    )
    steadiness: float = setting(
        1.0, "How long strokes are kept as the scene changes. Lower follows it more closely.", within=(0.25, 4)
    )
    leave_cost: float = setting(
        2.0, "The price of a stroke that is not the one that the flow has brought.", within=(0, 1000), advanced=True
    )
    fps: float | None = setting(
        None, f"Frames a second, if the clip is a folder. By default {FOLDER_FPS}.", within=(0.01, 1000)
    )

    # A class variable is no setting.
    dpi: ClassVar[None] = None  # type: ignore[misc]
    bit_depth: ClassVar[None] = None  # type: ignore[misc]

    def __post_init__(self) -> None:
        super().__post_init__()
        for frame, count in Counter(frame for frame, _ in self.keyframe or ()).items():
            if frame < 0:
                raise GpustyleError(f"keyframe {frame} is not in the clip; frames are counted from 0")
            if count > 1:
                raise GpustyleError(f"frame {frame} has {count} keyframes; give it one")

    def for_frames(self) -> dict[str, Any]:
        """Keyword arguments for a `Painter` that paints all of a frame."""
        shared = (name for name in settings_of(VideoSettings) if name in settings_of(PainterlySettings))
        return {name: self.value_of(name) for name in shared if name != "mask"}
