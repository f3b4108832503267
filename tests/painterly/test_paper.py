"""The published method, against oracles."""

import itertools

import numpy as np
import pytest
import torch
from scipy import ndimage

import gpustyle
from gpustyle.ops.colour import to_ycc
from gpustyle.painterly.levels import Level
from gpustyle.painterly.solve.subdivision import Edges


def corners_of(centres, level):  # [2, ..., N] -> [N, ..., 2], the x and y of each first pixel
    return (centres - level.size / 2).round().long().permute(*reversed(range(centres.ndim))).tolist()


def luma(image):
    return to_ycc(image)[0].double().cpu().numpy()


def cut(image, corner, size):
    return image[corner[1] : corner[1] + size, corner[0] : corner[0] + size]


def test_blocks_have_the_papers_sizes_and_split_near_edges(logged, photo, painting, paper):
    log = logged(gpustyle.stylize(photo[:, :170, :218], painting, **paper))
    assert [(b.level.size, b.level.stride) for b in log.blocks] == [(26, 24), (14, 12), (8, 6), (5, 3)]
    distance = ndimage.distance_transform_edt(~Edges(log.outcome.target, log.outcome.settings).map.cpu().numpy())

    def leaves(x, y, size):
        stride = size - 2
        if size == 5 or cut(distance, (x, y), size).mean() >= stride / 2:
            return {(x, y, size)}
        halves = itertools.product((x, x + stride // 2), (y, y + stride // 2))
        return set().union(*(leaves(*corner, (size + 2) // 2) for corner in halves))

    expected = set().union(*(leaves(x, y, 26) for x in range(0, 216, 24) for y in range(0, 168, 24)))
    assert {(x, y, b.level.size) for b in log.blocks for x, y in corners_of(b.centres, b.level)} == expected
    assert {size for *_, size in expected} == {26, 14, 8, 5}


def test_a_photo_without_edges_and_a_single_level_give_uniform_blocks(logged, photo, painting, paper):
    flat = logged(gpustyle.stylize(torch.full((3, 50, 74), 0.5), painting, **paper))
    assert [len(blocks) for blocks in flat.blocks] == [6, 0, 0, 0]
    assert [len(b) for b in logged(gpustyle.stylize(photo[:, -50:, :74], painting, **paper, levels=1)).blocks] == [6]


@pytest.mark.parametrize("size", [(1, 1), (2, 27), (26, 26), (53, 101), (97, 5)])
def test_the_blocks_cover_every_pixel(logged, photo, painting, look, size):
    assert (logged(gpustyle.stylize(photo[:, -size[0] :, : size[1]], painting, **look)).canvases[-1].owner > 0).all()


@pytest.mark.parametrize("has_fixed_rims", [True, False])
def test_costs_and_merge_equal_plain_loops(photo, painting, paper, logged, has_fixed_rims, monkeypatch):
    monkeypatch.setattr(Level, "has_fixed_rims", has_fixed_rims)
    photo = photo[:, 20:94, 100:198]
    log = logged(gpustyle.stylize(photo, painting, **paper, candidates=3, repeat_cost=0.7, seam_cost=2, canvas_cost=3))
    wanted, source = luma(photo), luma(painting).clip(min=1e-3)
    canvas, painted, repeats = np.zeros_like(wanted), np.zeros_like(wanted), 0
    for blocks, after in zip(log.blocks, log.canvases, strict=True):
        size, stride, corners = blocks.level.size, blocks.level.stride, corners_of(blocks.centres, blocks.level)
        if not corners:
            continue
        network, options = (
            log.networks[blocks.level.number],
            corners_of(log.candidates[blocks.level.number][2], blocks.level),
        )
        paint = [
            [
                p * np.linalg.norm(cut(wanted, corner, size)) / np.linalg.norm(p)
                for p in (cut(source, at, size) for at in row)
            ]
            for corner, row in zip(corners, options, strict=True)
        ]
        unary, pairwise = np.zeros(network.unary.shape), np.zeros(network.pairwise.shape)
        edges = {tuple(ends): edge for edge, ends in enumerate(network.graph.ends.T.tolist())}
        for node, (x, y) in enumerate(corners):
            for i in range(3):
                unary[i, node] = (
                    3 * (cut(painted, (x, y), size) * (paint[node][i] - cut(canvas, (x, y), size)) ** 2).sum()
                )
            for axis, beside in enumerate([[x + stride, y], [x, y + stride]]):
                for i, j in itertools.product(range(3), repeat=2) if beside in corners else []:
                    other = corners.index(beside)
                    own, theirs = (p if axis else p.T for p in (paint[node][i], paint[other][j]))
                    same = options[node][i] == options[other][j]
                    at = (i, j, edges[node, other]) if (node, other) in edges else (j, i, edges[other, node])
                    pairwise[at] = 0.7 * same + 2 * ((own[-2:] - theirs[:2]) ** 2).sum()
                    repeats += same
        np.testing.assert_allclose(network.unary.cpu(), unary, atol=2e-3)
        np.testing.assert_allclose(network.pairwise.cpu(), pairwise, atol=2e-3)

        total, count = canvas * painted, painted.copy()
        for node, label in enumerate(log.labels[blocks.level.number][-1].tolist()):
            cut(total, corners[node], size)[:] += paint[node][label]
            cut(count, corners[node], size)[:] += 1
        canvas, painted = total / count.clip(min=1), (count > 0).astype(float)
        np.testing.assert_allclose(after.paint.image[0].cpu().numpy() * painted, canvas, atol=1e-3)
    assert repeats and unary.any()


@pytest.mark.parametrize(("search", "allowed"), [("exact", 1.001), ("grouped", 1.05)])
def test_candidates_are_the_nearest_patterns(photo, painting, paper, logged, search, allowed):
    photo, painting = photo[:, :170, :218], painting[:, :110, :130]
    log = logged(gpustyle.stylize(photo, painting, **paper | {"patches": 10**6, "search": search}))
    for blocks in log.blocks:
        size = blocks.level.size

        def patterns(image, size=size):  # [y, x, size²]
            return torch.nn.functional.normalize(
                torch.from_numpy(image).unfold(0, size, 1).unfold(1, size, 1).flatten(2), dim=2
            )

        bank, (x, y) = (
            patterns(luma(painting).clip(min=1e-3)),
            torch.tensor(corners_of(blocks.centres, blocks.level)[:300]).T,
        )
        truth = torch.cdist(patterns(luma(photo))[y, x], bank.flatten(0, 1))
        x, y = torch.tensor(corners_of(log.candidates[blocks.level.number][2], blocks.level)[:300]).unbind(2)
        assert truth.gather(1, y * bank.shape[1] + x).mean() <= allowed * truth.topk(15, largest=False).values.mean()


def test_belief_propagation_beats_the_nearest_candidates(logged, photo, painting, paper):
    log = logged(gpustyle.stylize(photo, painting, **paper))
    for level, network in log.networks.items():
        assert network.costs(log.labels[level][-1]).sum() < 0.8 * network.costs(log.labels[level][0]).sum()


def test_a_photo_painted_with_itself_comes_back(photo, paper):
    photo = photo[:, 30:104, 90:188]  # sides of 24k + 2
    result = gpustyle.stylize(photo, photo, **paper | {"patches": 10**6, "search": "exact", "candidates": 1})
    torch.testing.assert_close(result.image.cpu(), photo, atol=0.5 / 255, rtol=0)


def test_the_photo_keeps_its_chroma_and_gains_a_pattern(photo, painting, paper):
    photo = 0.3 + 0.4 * photo  # far from clipping
    before, after = to_ycc(photo), to_ycc(gpustyle.stylize(photo, painting, **paper).image.cpu())
    torch.testing.assert_close(after[1:], before[1:], atol=1e-4, rtol=0)
    assert 0.003 < (after[0] - before[0]).abs().mean() < 0.05
