import hashlib
import os
import pickle
import shutil

import numpy as np
import pytest
import torch

from gpustyle import GpustyleError
from gpustyle.images import file_pixels
from gpustyle.images.picture import open_picture
from gpustyle.ops.window import Window

CPU = torch.device("cpu")
CORNER = Window(0, 0, 10, 10)


@pytest.fixture
def twins(saved, noise):
    """Two tiled TIFFs with other pixels, and the same size and time."""
    paths = [saved(noise(300, 300, seed=seed), f"{seed}.tif", tile=True) for seed in (0, 1)]
    for path in paths:
        os.utime(path, (1, 1))
    return paths


def copy_over(source, target):
    """As `cp -p` does. A file's times tick coarsely, so it is repeated until they have."""
    before = target.stat().st_ctime_ns
    while target.stat().st_ctime_ns == before:
        shutil.copy2(source, target)


@pytest.mark.parametrize("replace", [copy_over, os.replace])
def test_a_file_replaced_between_two_windows_is_an_error(twins, monkeypatch, replace):
    monkeypatch.setattr(file_pixels, "DECODED_WHOLE_BYTES", 0)
    photo = open_picture(twins[0], "photo")
    photo.read(CPU, window=CORNER)
    photo.digest()
    replace(twins[1], twins[0])
    for use in (lambda: photo.read(CPU, window=Window(280, 280, 10, 10)), lambda: photo.read(CPU), photo.digest):
        with pytest.raises(GpustyleError, match="changed while it was in use"):
            use()


@pytest.mark.parametrize(("owner", "step"), [(file_pixels, "decode_file"), (hashlib, "file_digest")])
def test_a_file_replaced_during_a_read_is_an_error(twins, monkeypatch, owner, step):
    photo, original = open_picture(twins[0], "photo"), getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *arguments: copy_over(twins[1], twins[0]) or original(*arguments))
    with pytest.raises(GpustyleError, match="changed while it was in use"):
        photo.digest() if owner is hashlib else photo.read(CPU)


def test_a_stamp_is_equal_only_for_the_same_unchanged_file(twins):
    first, again, other = (open_picture(path, "photo").stamp for path in (twins[0], *twins))
    copy_over(twins[1], twins[0])
    assert first == again and len({first, other, open_picture(twins[0], "photo").stamp}) == 3
    assert open_picture(np.zeros((8, 8), np.uint8), "photo").stamp is None


def test_a_worker_may_have_its_own_copy_but_not_another_picture(twins, tmp_path):
    photo = open_picture(twins[0], "photo")
    expected, sent = photo.read(CPU), pickle.dumps(photo)
    shutil.copy(twins[0], tmp_path / "copy").replace(twins[0])
    assert torch.equal(pickle.loads(sent).read(CPU), expected)
    twins[1].replace(twins[0])
    with pytest.raises(GpustyleError, match="changed while it was in use"):
        pickle.loads(sent).read(CPU)
