"""What holds for both methods."""

import numpy as np
import pytest
import torch
from PIL import Image

from gpustyle import GpustyleError, synthesize
from gpustyle.ops import chunks
from gpustyle.settings.texture import TextureSettings


def used(texture):
    rows, columns, _ = texture.source_map
    return rows, columns


def pixels(texture):
    return (texture.image * 255).round().byte().permute(1, 2, 0).cpu().numpy()


@pytest.mark.parametrize("seed", range(24))
def test_any_shape_and_mask_gives_copies_of_usable_pixels(device, method, mottled, seed):
    rng = np.random.default_rng(seed)
    shape, (height, width) = rng.choice([1, 2, 5, 17, 41, 67], 2), rng.choice([1, 2, 7, 31, 97], 2)
    sample, mask = mottled(*shape), rng.random(shape) < rng.choice([0.02, 0.7, 0.995, 1])
    mask[tuple(rng.integers(shape))] = True
    hole = rng.random(shape) < 0.3 if seed % 4 == 3 else np.zeros(shape, bool)
    hole[tuple(np.argwhere(mask)[0])] = False
    size = {"fill": hole} if seed % 4 == 3 else {"height": height, "width": width}
    tables = {"strong": {"order": 1 + seed % 3, "square": seed % 5 < 2, "iterations": 2, "window": seed}}
    blended, tables["pyramid"] = {"pyramid": {"feather": 1 + seed % 16}}, {"feather": 0}
    settings = {"method": method, "cyclic": seed % 3 == 0, "device": str(device), **size, **tables}
    texture = synthesize(Image.fromarray(sample), sample_mask=mask, **settings)
    assert np.array_equal(pixels(texture), sample[used(texture)])
    if method == "pyramid":  # nor does a blend draw on any other pixel
        flat = np.where((mask & ~hole)[..., None], np.uint8(90), sample)
        drawn = pixels(synthesize(Image.fromarray(flat), sample_mask=mask, **settings | blended))
        shown = drawn[hole] if "fill" in size else drawn
        assert (shown == 90).all() or ("fill" in size and not (mask | hole).all())  # but a fill meets what is around it
    if "fill" in size:
        assert np.array_equal(pixels(texture)[~hole], sample[~hole])
        assert (mask & ~hole)[used(texture)][hole].all()
    else:
        assert (texture.height, texture.width) == (height, width)
        assert mask[used(texture)].all()


def test_masked_transparent_and_filled_pixels_change_nothing(device, method, mottled):
    sample, hidden = mottled(64, 64), np.zeros((64, 64), bool)
    hidden[21:40, 13:35] = True
    scribbled = np.where(hidden[..., None], mottled(64, 64, seed=1), sample)
    settings = {"method": method, "device": str(device), "strong": {"window": 20}}
    masked = synthesize(sample, sample_mask=~hidden, **settings).image
    assert torch.equal(masked, synthesize(scribbled, sample_mask=~hidden, **settings).image)
    assert torch.equal(masked, synthesize(np.dstack([scribbled, np.uint8(255) * ~hidden]), **settings).image)
    assert torch.equal(*(synthesize(picture, fill=hidden, **settings).image for picture in (sample, scribbled)))


def test_a_batch_equals_single_calls_and_seeds_differ(device, method, mottled):
    samples = [mottled(seed=0), mottled(40, 56, seed=1), mottled(grain=16, seed=2)]
    settings = {"method": method, "device": str(device), "cyclic": True, "strong": {"window": 10}}
    batch = synthesize(samples, seeds=[3, 4], **settings)
    alone = [synthesize(sample, seed=seed, **settings) for sample in samples for seed in (3, 4)]
    assert [texture.settings.seed for texture in batch] == [3, 4] * 3
    assert all(torch.equal(a.image, b.image) for a, b in zip(batch, alone, strict=True))
    assert torch.equal(synthesize(samples[0], seeds=[3, 4], **settings)[1].image, alone[1].image)
    assert not torch.equal(batch[0].image, batch[1].image)


def test_budget_and_chunk_size_do_not_change_the_picture(device, method, mottled, monkeypatch):
    settings = {"method": method, "device": str(device), "width": 150}
    expected = synthesize(mottled(grain=12), **settings).image
    monkeypatch.setitem(chunks.BATCH_ELEMENTS, device.type, 2**13)
    assert torch.equal(synthesize(mottled(grain=12), memory="64GB", **settings).image, expected)


@pytest.mark.parametrize("size", [(128, 128), (101, 157)])
@pytest.mark.parametrize("masked", [False, True])
def test_cyclic_output_has_no_step_at_its_border(device, method, mottled, size, masked):
    mask = np.ones((64, 64), bool)
    mask[10:25, 40:] = not masked

    def border_step(cyclic):
        settings = {"height": size[0], "width": size[1], "cyclic": cyclic, "sample_mask": mask, "device": str(device)}
        images = torch.stack([t.image for t in synthesize(mottled(64, 64), seeds=range(4), method=method, **settings)])
        steps = [(images - images.roll(1, dim)).abs().movedim(dim, 0) for dim in (2, 3)]
        return sum(step[0].mean() for step in steps) / sum(step[1:].mean() for step in steps)

    assert border_step(cyclic=True) < 1.25
    assert border_step(cyclic=False) > 2


def test_a_see_through_sample_is_used_where_it_shows_most(method, mottled):
    alpha = np.full((48, 48), 100, np.uint8)
    alpha[:16] = 20
    assert used(synthesize(np.dstack([mottled(), alpha]), method=method))[0].min() >= 16


def test_channels_and_depth_are_kept(method, mottled):
    grey = np.random.default_rng(0).integers(2**16, size=(24, 24), dtype=np.uint16)
    texture = synthesize(grey, method=method, pyramid={"feather": 0})
    assert (texture.bit_depth, len(texture.image)) == (16, 1)
    assert np.array_equal((texture.image[0].cpu() * 65535).round(), grey[used(texture)])

    alpha, hole = np.full((48, 48), 255, np.uint8), np.zeros((48, 48), bool)
    alpha[:8], hole[20:30, 20:30] = 40, True
    assert np.array_equal(pixels(synthesize(np.dstack([mottled(), alpha]), fill=hole, method=method))[..., 3], alpha)


def test_progress_rises_to_one(method, mottled):
    shares = []
    synthesize([mottled(), mottled(30, 30)], lambda job, done: shares.append(done), method=method)
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_mask": np.zeros((48, 48), bool)}, "sample_mask array leaves nothing to sample"),
        ({"fill": np.ones((48, 48), bool)}, "fill array leaves nothing to sample"),
        ({"sample_mask": np.ones((48, 47), bool)}, "is 47 x 48, but must be the size of sample array: 48 x 48"),
        ({"fill": np.eye(48, dtype=bool), "width": 9}, "takes no width or height"),
        ({"order": 2}, r"order \(-n\) belongs to method strong"),
        ({"method": "strong", "patch_size": 0.2}, "belongs to method pyramid"),
        ({"pyramid": {"order": 2}}, "belongs to method strong"),
        ({"seed": 1, "seeds": [2]}, "seed or seeds"),
        ({"seeds": []}, "one or more"),
        ({"width": 0}, "from 1 to 65536"),
        ({"width": 65536, "height": 65536}, "at most"),
        ({"width": 30000, "height": 30000, "memory": "1GB"}, "it needs --memory"),
    ],
)
def test_refusals_give_the_reason(mottled, settings, message):
    with pytest.raises(GpustyleError, match=message):
        synthesize(mottled(), **settings)


def test_a_table_applies_only_to_its_method_and_beats_plain_values():
    tables = {"strong": {"order": 3, "width": 7}, "pyramid": {"feather": 0}}
    strong, pyramid = TextureSettings.resolve(method="strong", order=2, **tables), TextureSettings.resolve(**tables)
    assert (strong.order, strong.width, pyramid.width, pyramid.feather) == (3, 7, None, 0)
    assert TextureSettings.resolve(**pyramid.record()["settings"]) == pyramid
