"""Cuts are found to the frame, and nothing else is taken for one."""

import numpy as np
import pytest

from gpustyle.video.cuts import CutFinder


def cuts_in(*shots):
    finder = CutFinder()
    for frame in np.concatenate(shots).clip(0, 255).astype(np.uint8):
        finder.add(frame)
    return finder.finish()


@pytest.mark.parametrize("lengths", [(20, 20), (1, 15, 1), (12, 2, 3, 12), (1, 1, 1), (7,), (1,)])
@pytest.mark.parametrize("exposure", [1, 0.25])
def test_cuts_between_scenes_of_the_same_colours(clips, lengths, exposure):
    shots = [clips.scene(seed, length, speed=2) * exposure for seed, length in enumerate(lengths)]
    assert cuts_in(*shots) == np.cumsum(lengths)[:-1].tolist()


def test_a_cut_back_to_an_earlier_scene(clips):
    first, second = clips.scene(0, 20), clips.scene(1, 8)
    assert cuts_in(first[:10], second, first[10:]) == [10, 18]


@pytest.mark.parametrize("speed", [0, 4, 14])
def test_a_pan_that_starts_at_once_has_none(clips, speed):
    pan = clips.scene(0, 15, speed=speed)
    assert cuts_in(pan[:1].repeat(10, axis=0), pan) == []


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize(("gain", "lift"), [(0, 255), (0, 0), (2.5, 40)])
def test_a_flash_is_no_cut(clips, length, gain, lift):
    frames = clips.scene(0, 30).astype(float)
    frames[12 : 12 + length] = frames[12 : 12 + length] * gain + lift
    assert cuts_in(frames) == []


def test_a_post_that_passes_in_front_is_no_cut(clips):
    frames = clips.scene(0, 30)
    for step in range(8):
        frames[10 + step, :, max(12 * step - 20, 0) : 12 * step] = 30
    assert cuts_in(frames) == []


def test_noise_in_the_dark_is_no_cut():
    assert cuts_in(np.random.default_rng(0).normal(8, 2, (20, 48, 64, 3))) == []


def test_a_clips_shots_cover_it(clips, tmp_path):
    frames = np.concatenate([clips.scene(seed, count) for seed, count in enumerate([9, 14, 6])])
    assert clips.open(clips.write(tmp_path / "a.mp4", frames)).shots == [range(9), range(9, 23), range(23, 29)]
