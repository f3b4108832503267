"""Fresh paint from the solver."""

from typing import Any

import torch
from torch import Tensor

from gpustyle.ops.colour import to_ycc
from gpustyle.ops.nearest import spaced
from gpustyle.ops.sampling import resize
from gpustyle.ops.window import Window
from gpustyle.painterly.api import Painter
from gpustyle.painterly.history import History
from gpustyle.painterly.levels import overview_octave
from gpustyle.painterly.statistics import SWATCHES, Swatches
from gpustyle.painterly.target.photo import Photo
from gpustyle.settings.video import VideoSettings
from gpustyle.video.paint.easel import Fresh
from gpustyle.video.paint.flow import chained, quarter
from gpustyle.video.paint.legs import Footage, Frame

SURVEYED = 7  # frames of a shot, to which its palette is fitted


class FromPaintings:
    def __init__(
        self, painter: Painter, footage: Footage, shot: range, canvas: tuple[int, int], settings: VideoSettings
    ) -> None:
        self._painter, self._leave_cost, device = painter, settings.leave_cost, painter.device
        size, whole = footage.scene_size, Window(0, 0, *canvas)
        self.zones = quarter(torch.zeros(1, *size, device=device))
        masks = settings.detail_mask, *(row[0] for row in (*(settings.region or ()), *(settings.redo or ())))
        for number, mask in enumerate(filter(None, masks), 1):
            self.zones.add_(mask.read_mask(device, (self.zones.shape[1], self.zones.shape[2])), alpha=number)

        step = -(-len(shot) // SURVEYED)
        pictures = map(footage.clip.picture, shot[(len(shot) - 1) % step // 2 :: step])
        photos = (Photo(each.read(device, canvas), whole, whole.height, overview_octave(settings)) for each in pictures)
        self._swatches = Swatches(spaced(torch.cat([photo.swatches.places for photo in photos]), SWATCHES))
        self.state: dict[str, Any] = {"earlier": {}, "flow": torch.zeros(3, *size, device=device)}

    def follow(self, flow: Tensor) -> None:
        self.state = self.state | {"flow": chained(flow, self.state["flow"])}

    def paint(self, frame: Frame, wanted: Tensor) -> Fresh:
        history = History(self._swatches, self.state["flow"], self._leave_cost, self.state["earlier"])
        result = self._painter.paint_frame(frame.picture, history)
        plan = result.rendering.paint.plan  # a picture that is solved in tiles has none
        colours = plan.target.coloured(plan.settings.palette) if plan else to_ycc(frame.scene)
        self.state = {"earlier": history.later, "flow": torch.zeros_like(self.state["flow"])}
        return Fresh(result.image, resize(colours, self.zones.shape[1:]), torch.zeros_like(self.zones))
