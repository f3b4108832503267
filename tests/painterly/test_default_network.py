"""The default look's costs and merge, against plain loops."""

import dataclasses
import itertools

import numpy as np
import pytest
from scipy import ndimage

import gpustyle
from gpustyle.ops.sampling import Pyramid, coordinates
from gpustyle.painterly.render.brush import paint_of, priorities_of
from gpustyle.painterly.solve.loop import Observer, solve
from gpustyle.painterly.source import manner
from gpustyle.painterly.source.prepare import prepare_source
from gpustyle.painterly.target.orientation import Orientation
from gpustyle.progress import Stopwatch


def array(tensor):
    return tensor.double().cpu().numpy()


def read(pyramid, points, spacing=1):  # [2, P] -> [C, P]
    image, (height, width) = array(pyramid.octave_for(spacing)), pyramid.extent
    at = [points[1] * image.shape[1] / height - 0.5, points[0] * image.shape[2] / width - 0.5]
    return np.stack([ndimage.map_coordinates(plane, at, order=1, mode="reflect") for plane in image])


def patch(pyramid, placement, level):  # [3, 2] -> [C, points, points]
    along = (np.arange(level.points) + 0.5) * level.size / level.points - level.size / 2
    points = np.array([[u, v, 1] @ placement for v in along for u in along]).T
    return read(pyramid, points, level.size / level.points).reshape(-1, level.points, level.points)


def corrected(paint, wanted, level, look):
    """And the squared change of mean that it needed, by channel."""
    mean, goal = paint.mean((1, 2)), wanted.mean((1, 2))
    shade = np.clip(1 + look.shade * (goal[0] - mean[0]) / (mean[0] + 0.1), 0.3, 1)
    shape = paint[0] - mean[0]
    contrast = np.clip((shape * wanted[0]).sum() / ((shape**2).sum() + 1e-4), 1, level.brush.contrast)
    vividness = look.vividness / (1 + ((goal - mean)[1:] ** 2).sum() / look.hue_shift**2)
    stray = np.clip((1 - np.array(look.correction)) * (goal - mean), -np.array(look.most_stray), look.most_stray)
    gain, new_mean = shade * np.array([contrast, vividness, vividness]), goal - stray
    return (paint - mean[:, None, None]) * gain[:, None, None] + new_mean[:, None, None], (goal - mean) ** 2


@pytest.mark.parametrize("number", [0, 1, 3])
def test_costs_equal_plain_loops(photo, painting, quick, logged, number):
    plain = {"jitter": [0] * 5, "retention": [0] * 5}  # these change only what a block asks for
    prices = {"seam_cost": 1.5, "canvas_cost": 0.7, "fit_cost": 2, "repeat_cost": 0.3}
    result = gpustyle.stylize(photo, painting, **quick, **prices, look=plain)
    log, source, look = logged(result), result.rendering.paint.solver.source, result.settings.look
    blocks, network, target, bank = log.blocks[number], log.networks[number], log.outcome.target, source.banks[number]
    level, candidates, centres = blocks.level, array(log.candidates[number]), array(blocks.centres)
    axes, certainty = map(
        array, Orientation(target.overview, source.direction, 0, look).at(blocks.centres, level.flow_width)
    )
    weights, shared = np.array([1, look.chroma_weight, look.chroma_weight])[:, None, None], level.shared_points
    mean_weights = np.array([level.brush.tone_weight, look.hue_weight, look.hue_weight])
    rim = 1 - np.pad(np.ones([level.points - 2 * shared] * 2), shared)
    labels = range(candidates.shape[2])

    def own(node, label):
        """The candidate's paint, and its cost."""
        here, placement = np.array([[1, 0], [0, 1], centres[:, node]]), candidates[:, :, label, node]
        wanted = patch(target.paint, here, level)
        paint, shift = corrected(patch(source.atlas.paint, placement, level), wanted, level, look)
        cost = 2 * ((weights * (paint - wanted)) ** 2).sum()
        cost += 2 * look.correction_cost * level.points**2 * (mean_weights**2 * shift).sum()
        cost -= 2 * level.brush.boldness * level.points**2 * (weights * paint).var((1, 2)).sum()
        unguided = patch(source.guides, placement, level) - patch(target.guides, here, level)
        cost += 2 * level.brush.guide_weight**2 * (unguided**2).sum()
        if number:
            beneath = patch(log.canvases[number - 1].paint, here, level)
            cost += 0.7 * (rim * (weights * (paint - beneath)) ** 2).sum()
        flaws, cos, sin = read(bank.traits, placement[2][:, None])[:, 0]
        x, y = axes[0, :, node] @ placement[:2]
        crossing = np.hypot(cos, sin) * (1 - np.cos(2 * np.arctan2(y, x) - np.arctan2(sin, cos)))
        return weights * paint, cost + level.points**2 * (flaws + look.crossing_cost * certainty[node] * crossing)

    ends, cells, seen = network.graph.ends.T.tolist(), array(blocks.cells), set()
    used = blocks.is_used.nonzero()[:, 0].tolist()
    beside = {(a, b) for a in used for b in used if abs(cells[:, a] - cells[:, b]).sum() == 1}
    assert {pair for a, b in ends if a != b for pair in [(a, b), (b, a)]} == beside
    links = [edge for edge, (even, odd) in enumerate(ends) if even != odd]
    for edge in links[:: len(links) // 12]:
        even, odd = ends[edge]
        (first, costs), (second, _) = (zip(*(own(node, k) for k in labels), strict=True) for node in (even, odd))
        # Only the differences among a block's labels matter.
        np.testing.assert_allclose(np.diff(array(network.unary[:, even])), np.diff(costs), atol=2e-3)
        across, down = cells[:, odd] - cells[:, even]
        for i, j in itertools.product(labels, repeat=2):
            before, after = (p if down else p.swapaxes(1, 2) for p in (first[i], second[j])[:: int(across + down)])
            placement, theirs = candidates[:, :, i, even], candidates[2, :, j, odd]
            repeats = abs(placement[2] - theirs).max() < level.stride / 2
            carries_on = abs([*(centres[:, odd] - centres[:, even]), 1] @ placement - theirs).max() < 1
            expected = 1.5 * ((before[:, -shared:] - after[:, :shared]) ** 2).sum() + 0.3 * repeats
            expected -= look.continuity * bank.variation**2 * carries_on
            assert float(network.pairwise[i, j, edge]) == pytest.approx(expected, abs=2e-3)
            seen |= {(repeats, carries_on)}
    assert len(seen) > 1 and not network.pairwise[..., ~network.graph.is_link].any()


@pytest.mark.parametrize("number", [0, 2])
def test_the_merge_is_a_soft_max_of_priorities(photo, painting, quick, logged, number):
    log = logged(gpustyle.stylize(photo, painting, **quick, hardness=25))
    plan, before, after = log.outcome, log.canvases[number - 1], log.canvases[number]
    strokes, size, look = plan.padded_strokes[number], log.blocks[number].level.painted_size, plan.settings.look
    paint = array(paint_of(strokes, plan.atlas.paint, size)).reshape(3, -1, size, size)
    priorities = array(priorities_of(strokes, plan.atlas.paint, plan.target.paint, look)).reshape(-1, size, size)

    standing = array(before.priorities(plan.settings)) if number else np.full(plan.canvas_size, -np.inf)
    top = np.pad(standing, size)
    weights = np.exp(25 * top)
    sums = np.pad(array(before.paint.image), [(0, 0), (size, size), (size, size)]) * weights
    for stroke in strokes.is_used.nonzero()[:, 0].tolist():
        x, y = (array(strokes.centres[:, stroke]) + size / 2).astype(int)
        where = np.s_[..., y : y + size, x : x + size]
        weights[where] += np.exp(25 * priorities[stroke])
        sums[where] += np.exp(25 * priorities[stroke]) * paint[:, stroke]
        top[where] = np.maximum(top[where], priorities[stroke])
    np.testing.assert_allclose(after.paint.image.cpu(), (sums / weights)[:, size:-size, size:-size], atol=1e-3)

    # Each new owner has the top priority there, to within a step of its rank.
    first = after.centres.shape[1] - len(strokes)
    y, x = (after.owner.cpu() >= first).nonzero().T.numpy()
    owners = after.owner.cpu().numpy()[y, x] - first
    left, upper = (array(strokes.centres)[:, owners] - size / 2).astype(int)
    assert len(x) > 1000 and (priorities[owners, y - upper, x - left] > top[y + size, x + size] - 1 / 64).all()


def test_a_stroke_paints_its_patch_with_its_correction(photo, painting, quick):
    plan = gpustyle.stylize(photo, painting, **quick, look={"shading": [0] * 5, "growth": [0] * 5}).plan
    strokes = plan.strokes[1]
    level = dataclasses.replace(strokes.level, brush=strokes.level.brush._replace(points=0))
    for stroke in range(5):
        expected = patch(plan.atlas.paint, array(strokes.placements[..., stroke]), level).reshape(3, -1)
        expected = expected * array(strokes.gains[:, stroke, None]) + array(strokes.offsets[..., stroke])
        np.testing.assert_allclose(
            paint_of(strokes, plan.atlas.paint, level.size)[:, stroke].cpu(), expected, atol=1e-3
        )


def test_guides_are_matched_and_never_pasted(photo, painting, quick, device, monkeypatch):
    result = gpustyle.stylize(photo, painting, **quick, look={"guide_weight": [1] * 5})
    atlas, settings = result.plan.atlas, result.settings

    def right_half(size, sign):
        return Pyramid(sign * ((coordinates(*size, device)[:1] > size[1] / 2).float() - 0.5) * 0.7)

    monkeypatch.setattr(manner, "laid_out", lambda guides, place, size: right_half(size, 1).image.expand(2, -1, -1))
    source = prepare_source(atlas.paintings, settings, atlas.device)
    target = dataclasses.replace(
        result.plan.target, guides=Pyramid(right_half(result.plan.canvas_size, -1).image.repeat(2, 1, 1))
    )
    solution = solve(source, target, settings, Stopwatch(), Observer())
    assert len(solution.canvas.paint.image) == 3
    for strokes in solution.strokes:
        on_the_right, from_the_left = strokes.centres[0] > target.paint.extent[1] / 2, strokes.sources[0] < 150
        assert (on_the_right == from_the_left)[strokes.is_used].float().mean() > 0.9
