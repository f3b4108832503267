"""Scoring an output beside its baseline: the photo merely recoloured, or the sample merely tiled."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

from gpustyle.experiments import learned, scores
from gpustyle.experiments.views import Views, tiled_view

Scores = dict[str, float | None]  # None where a picture is too small to score


class Assessment(NamedTuple):
    scores: Scores
    baseline: Scores


class Reference:
    """The paintings or the sample that outputs are held against. Many runs share one."""

    def __init__(self, views: Sequence[Tensor]) -> None:  # each [3, h, w]
        self.views = views
        self.usable = [view for view in views if _is_scorable(view)]

    def style_scores(self, view: Tensor, with_learned: bool) -> Scores:
        usable = self.usable and _is_scorable(view)
        found: Scores = {"style": scores.style(scores.style_profile([view]), self._profile) if usable else None}
        if with_learned:
            found["learned_style"] = (
                learned.learned_style(learned.learned_profile([view]), self._learned_profile) if usable else None
            )
        return found

    @cached_property
    def _profile(self) -> Tensor:
        return scores.style_profile(self.usable)

    @cached_property
    def _learned_profile(self) -> list[Tensor]:
        return learned.learned_profile(self.usable)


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


def assess_texture(centre: Tensor, wrap: Tensor | None, sample: Reference, with_learned: bool) -> Assessment:
    """A texture has the scale of its sample, so no view is reduced. Only a cyclic one has a `wrap`."""

    def score(view: Tensor, corners: Tensor | None) -> Scores:
        can_match = sample.usable and _is_scorable(view)
        return {
            **sample.style_scores(view, with_learned),
            "seams": scores.patch_seams(view, sample.usable, corners) if can_match else None,
            "repetition": scores.repetition(view) if _is_scorable(view) else None,
        }

    tiled = tiled_view(sample.views[0], (centre.shape[1], centre.shape[2]))
    return Assessment(score(centre, wrap), score(tiled, None if wrap is None else tiled))


def _is_scorable(view: Tensor) -> bool:
    return min(view.shape[1:]) >= scores.SMALLEST_SIDE
