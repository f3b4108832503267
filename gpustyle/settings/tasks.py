"""The settings of each task, for a program that makes its own controls."""

from gpustyle.settings.analogy import AnalogySettings
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import Setting, check_names, settings_of
from gpustyle.settings.painterly import PainterlySettings
from gpustyle.settings.texture import TextureSettings
from gpustyle.settings.video import VideoSettings

_OWNERS: tuple[type[CommonSettings], ...] = PainterlySettings, TextureSettings, AnalogySettings, VideoSettings


def describe_settings(task: str) -> dict[str, Setting]:
    """The declaration of each setting of `stylize`, `synthesize`, `analogy` or `video`, by name."""
    owners: dict[str, type] = {owner.task: owner for owner in _OWNERS}
    check_names([task], owners, "task")
    return dict(settings_of(owners[task]))
