"""Write docs/settings.md from the declarations of the settings."""

from pathlib import Path

from gpustyle.settings.analogy import AnalogySettings
from gpustyle.settings.common import CommonSettings
from gpustyle.settings.definition import Setting, settings_of
from gpustyle.settings.painterly import PRESETS, PainterlySettings
from gpustyle.settings.texture import TextureSettings
from gpustyle.settings.video import VideoSettings

PAGE = Path(__file__).parents[1] / "docs/settings.md"
INTRODUCTION = """\
# Settings

<!-- Written by scripts/settings_reference.py. -->

A setting has one name everywhere: `stroke_size` in Python and TOML is `--stroke-size` on the command line, where one
that is true or false is `--turn` or `--no-turn`. A flag beats a config file, which beats the preset.

`--config FILE` takes an earlier PNG, TIFF or JPEG output, or a TOML file such as this one:

```toml
preset = "fast"
stroke_size = 1.5
mask = "sky.png"    # relative to this file
```

## From Python

`gpustyle.describe_settings(task)` gives the declarations below by name. The task is a command, such as `"stylize"`.

| Declaration | |
|---|---|
| `name`, `help`, `default` | As in the tables |
| `kind` | `bool`, `int`, `float`, `str` or `tuple`; `object` for an image |
| `within`, `choices` | The least and the most, or `None`; the only values that it takes, or `()` |
| `advanced`, `is_grouped` | Whether it is among the advanced settings; whether it is one of the look's constants |
| `check(value)` | Returns the value as the setting's type, or raises `GpustyleError` |
"""


def reference() -> str:
    common = settings_of(CommonSettings)
    painterly, texture, analogy = (
        [declared for name, declared in settings_of(owner).items() if name not in common]
        for owner in (PainterlySettings, TextureSettings, AnalogySettings)
    )
    stills = settings_of(PainterlySettings)
    tables = {
        "Every command": list(common.values()),
        "stylize": [declared for declared in painterly if not (declared.advanced or declared.is_grouped)],
        "stylize, advanced": [declared for declared in painterly if declared.advanced],
        "The look": [declared for declared in painterly if declared.is_grouped],
        "video, where it differs from stylize": [
            declared for name, declared in settings_of(VideoSettings).items() if declared != stills.get(name)
        ],
        "synthesize": texture,
        "analogy": analogy,
    }
    sections = [
        "\n".join([f"## {title}\n", "| Setting | Takes | Default | Meaning |", "|---|---|---|---|"])
        + "".join(_row(declared, title.startswith("stylize")) for declared in table)
        + "\n"
        for title, table in tables.items()
    ]
    return "\n".join([INTRODUCTION, *sections])


def _row(declared: Setting, has_presets: bool) -> str:
    defaults = [] if declared.default is None else [str(declared.default)]
    defaults += [
        f"{name}: {values[declared.name]}"
        for name, values in PRESETS.items()
        if has_presets and declared.name in values
    ]
    name = f"`{declared.name}`" + f", `-{declared.short}`" * bool(declared.short)
    meaning = declared.help + f" Only with `{declared.method}`." * bool(declared.method)
    return f"\n| {name} | {declared.expected} | {'; '.join(defaults).lower()} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
