"""Scoring an output beside its baseline: the photo merely recoloured, or the sample merely tiled."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from gpustyle.experiments import learned, scores
from gpustyle.experiments.views import Views

Scores = dict[str, float | None]  # None where a picture is too small to score


class Assessment(NamedTuple):
    scores: Scores
    baseline: Scores


class Reference:
    """The paintings or the sample that outputs are held against. Many runs share one."""

    def __init__(self, views: Sequence[Tensor]) -> None:  # each [3, h, w]
        self.views = views
        self._usable = [view for view in views if _is_scorable(view)]

    def style_scores(self, view: Tensor, with_learned: bool) -> Scores:
        usable = self._usable and _is_scorable(view)
        found: Scores = {"style": scores.style(scores.style_profile([view]), self._profile) if usable else None}
        if with_learned:
            found["learned_style"] = (
                learned.learned_style(learned.learned_profile([view]), self._learned_profile) if usable else None
            )
        return found

    @cached_property
    def _profile(self) -> Tensor:
        return scores.style_profile(self._usable)

    @cached_property
    def _learned_profile(self) -> list[Tensor]:
        return learned.learned_profile(self._usable)


def assess_painting(output: Views, photo: Views, paintings: Reference, with_learned: bool) -> Assessment:
    def score(view: Tensor, centre: Tensor) -> Scores:
        scorable = _is_scorable(view)
        return {
            "content": scores.content(view, photo.whole) if scorable else None,
            **paintings.style_scores(view, with_learned),
            "seams": scores.grid_seams(centre) if scorable else None,
            "repetition": scores.repetition(view) if scorable else None,
        }

    return Assessment(score(*output), score(*scores.recolour(photo, paintings.views)))


def assess_texture(output: Views, sample: Reference, with_learned: bool) -> Assessment:
    # A texture has the scale of its sample, so neither is reduced.
    centre, (known,) = output.centre, sample.views

    def score(view: Tensor) -> Scores:
        return {
            **sample.style_scores(view, with_learned),
            "seams": scores.patch_seams(view, known) if _is_scorable(view) and _is_scorable(known) else None,
            "repetition": scores.repetition(view) if _is_scorable(view) else None,
        }

    _, height, width = centre.shape
    tiled = known.repeat(1, math.ceil(height / known.shape[1]), math.ceil(width / known.shape[2]))
    return Assessment(score(centre), score(tiled[:, :height, :width]))


def _is_scorable(view: Tensor) -> bool:
    return min(view.shape[1:]) >= scores.SMALLEST_SIDE
