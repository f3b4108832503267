"""contact_sheet.jpg: the runs side by side, each over its caption."""

import math
import statistics
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont, ImageOps

from gpustyle.experiments.config import Experiment
from gpustyle.experiments.folder import Folder, Record
from gpustyle.images.atomic import atomic_write

MOST_CELLS = 400
_WIDEST_SHEET, _WIDEST_CELL, _MOST_COLUMNS, _GAP, _LINE = 2400, 384, 12, 10, 17
_PAPER, _BLANK, _INK = "#ffffff", "#e8e6e1", "#33312d"


def write_contact_sheet(experiment: Experiment, records: Sequence[Record], folder: Folder) -> None:
    varying = [axis for axis, labels in experiment.axes.items() if len(labels) > 1] or list(experiment.axes)
    count = min(len(records), MOST_CELLS)
    columns = len(experiment.axes[varying[-1]])
    if columns > _MOST_COLUMNS:
        columns = min(math.ceil(math.sqrt(count)), _MOST_COLUMNS)
    while count > 3 * columns**2 and 2 * columns <= _MOST_COLUMNS:  # fold a tall sheet
        columns *= 2

    done = [record for record in records[:count] if record["status"] == "done"]
    largest = max((record["width"] for record in done), default=_WIDEST_CELL)
    width = min(_WIDEST_CELL, _WIDEST_SHEET // columns - _GAP, max(largest, 160))
    shape = statistics.median([record["height"] / record["width"] for record in done] or [0.75])
    height = round(width * min(max(shape, 0.25), 2))
    across, down = width + _GAP, height + _LINE * len(varying) + _GAP + 3
    footer = _LINE + _GAP if count < len(records) else 0

    sheet = Image.new("RGB", (_GAP + columns * across, _GAP + math.ceil(count / columns) * down + footer), _PAPER)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)

    def write(text: str, left: int, top: int, room: int) -> None:
        text = " ".join(text.encode(errors="replace").decode().split())
        while len(text) > 4 and font.getlength(text) > room:
            text = text[:-4] + "..."
        draw.text((left, top), text, fill=_INK, font=font)

    for index, (run, record) in enumerate(zip(experiment.runs[:count], records, strict=False)):
        left, top = _GAP + index % columns * across, _GAP + index // columns * down
        if record["status"] == "done":
            with Image.open(folder.root / record["previews"]["thumbnail"]) as thumbnail:
                thumbnail.draft("RGB", (width, height))
                cell = ImageOps.pad(thumbnail, (width, height), Image.Resampling.HAMMING, _PAPER, centering=(0, 1))
            sheet.paste(cell, (left, top))
        else:
            draw.rectangle((left, top, left + width - 1, top + height - 1), _BLANK)
            write(record["status"], left + _GAP, top + _GAP, width)
        for line, axis in enumerate(varying):
            label = run.position[axis]
            write(f"{axis} = {label}" if axis in run.varied else label, left, top + height + 3 + line * _LINE, width)
    if footer:
        write(f"The first {count} of {len(records):,} runs; the report has all.", _GAP, sheet.height - footer, 2000)
    with atomic_write(folder.sheet) as partial:
        sheet.save(partial, quality=88)
