"""Keeping a picture up with the scene, from one anchor to the next: carrying it along, and repainting what is worn."""

from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from gpustyle.ops.colour import to_luma
from gpustyle.ops.noise import stream
from gpustyle.ops.sampling import resize
from gpustyle.ops.window import Window
from gpustyle.painterly.render.overpainting import Border
from gpustyle.settings.video import VideoSettings
from gpustyle.video.paint.coats import Coat, Coats, Notes, new_coat
from gpustyle.video.paint.grain import grain_of
from gpustyle.video.paint.legs import Frame, Leg
from gpustyle.video.paint.tweening import Anchor
from gpustyle.video.paint.wear import NEARLY, due, recolouring, unlikeness

WORTH_PAINTING = 0.002  # the mean over the frame of the squared wear beyond what is due. Less can wait


class Fresh(NamedTuple):
    paint: Tensor  # [3, H, W]
    underpainting: Tensor  # [3, h, w], of a quarter of the scene's size
    misfit: Tensor  # [1, h, w], likewise: how far what it was painted for is from this scene, as a wear


class Supply(Protocol):
    """Of fresh paint."""

    zones: Tensor  # [1, h, w], of that size too: paint that is carried to another value has left its mask
    state: dict[Any, Any]

    def follow(self, flow: Tensor) -> None: ...

    def paint(self, frame: Frame, wanted: Tensor) -> Fresh:
        """It must be right where `wanted`, bool [1, h, w]."""


class Easel:
    def __init__(self, supply: Supply, coats: Coats, settings: VideoSettings) -> None:
        self._supply, self._coats, self._settings = supply, coats, settings

    @classmethod
    def begun(cls, supply: Supply, frame: Frame, settings: VideoSettings) -> "Easel":
        everywhere = torch.ones_like(frame.scene[:1])
        fresh = supply.paint(frame, everywhere.bool())
        notes = _notes_on(fresh, frame, supply)
        return cls(supply, Coats([new_coat(fresh.paint, notes, everywhere)]), settings)

    @classmethod
    def resumed(cls, supply: Supply, state: dict[str, Any], settings: VideoSettings) -> "Easel":
        supply.state = state["supply"]
        coats = [Coat(paint, Notes(*notes), cover, flow) for paint, notes, cover, flow in state["coats"]]
        return cls(supply, Coats(coats), settings)

    @property
    def state(self) -> dict[str, Any]:
        coats = [(paint, tuple(notes), cover, flow) for paint, notes, cover, flow in self._coats.coats]
        return {"supply": self._supply.state, "coats": coats}

    def first_anchor(self) -> Anchor:
        (coat,) = self._coats.coats
        return Anchor.of(coat.paint / 255, coat.notes, torch.zeros_like(coat.cover))

    def advance(self, leg: Leg, shown: Tensor | None = None) -> Anchor:
        """Only what is `shown`, [1, h, w], is repainted."""
        supply, frame, flow = self._supply, leg.end, leg.to_start[-1]
        supply.follow(flow)
        coats, size = self._coats.moved(flow), flow.shape[1:]
        paint, notes, seed = coats.paint(), coats.notes(), stream(self._settings.seed, frame.number)
        wear = torch.maximum(unlikeness(frame.scene, notes.depicted), notes.wear)
        wear = wear.div_(self._settings.steadiness)
        wear.clamp_(min=resize((notes.zones - supply.zones).abs_().mul_(3), size))
        pressing, repainted = wear if shown is None else wear * shown, torch.zeros_like(wear)
        if pressing.sub(NEARLY).clamp_(0, 3).square_().mean(2).mean() > WORTH_PAINTING:
            fresh = supply.paint(frame, wanted := due(pressing, seed))
            # The painter may see the same things anew, as when a face is found. Old and new paint would clash.
            wanted |= due(resize(recolouring(fresh.underpainting, notes.underpainting), size), seed)
            cover = cover_of(fresh.paint, wanted)
            paint.lerp_(fresh.paint, cover)
            repainted = resize(cover, size)
            notes = notes.replaced(_notes_on(fresh, frame, supply), repainted)
            coats = coats.under(paint, notes, repainted)
        self._coats = coats
        return Anchor.of(paint, notes._replace(wear=wear * (1 - repainted)), repainted)


def _notes_on(fresh: Fresh, frame: Frame, supply: Supply) -> Notes:
    grain = grain_of(fresh.paint, supply.zones.shape[1:])
    return Notes(frame.scene, torch.zeros_like(frame.scene[:1]), fresh.underpainting, supply.zones, grain, fresh.misfit)


def cover_of(paint: Tensor, wanted: Tensor) -> Tensor:  # [3, H, W], bool [1, h, w] -> [1, H, W]
    size = paint.shape[1], paint.shape[2]
    border = Border(wanted[0].float(), resize(to_luma(paint), wanted.shape[1:]), size)
    return border.cover(paint, Window(0, 0, *size))[None]
