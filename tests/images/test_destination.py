import os
import subprocess
import sys

import pytest

from gpustyle import GpustyleError
from gpustyle.images.atomic import atomic_write, write_text
from gpustyle.images.destination import check_destination


def test_the_folder_is_made_and_left_empty(tmp_path):
    check_destination(tmp_path / "a" / "b" / "OUT.JPG", [None])
    assert list((tmp_path / "a" / "b").iterdir()) == []


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        (".", None, "it is a folder"),
        ("out.txt", None, r"must end in one of \.png"),
        ("file/out.png", None, "is a file, not a folder"),
        ("x" * 300 + ".png", None, "too long"),
        ("out.webp", (10, 16_384), "WebP holds at most 16,383"),
        ("out.jpg", (65_501, 10), "JPEG holds at most 65,500"),
        ("out.tif", (70_000, 70_000), "the limit is 4,000,000,000"),
    ],
)
def test_a_bad_destination_is_refused_with_the_cause(tmp_path, name, size, cause):
    (tmp_path / "file").touch()
    with pytest.raises(GpustyleError, match=cause):
        check_destination(tmp_path / name, [], size)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_refused_under_any_name(tmp_path, link):
    (photo := tmp_path / "photo.png").touch()
    link(photo, tmp_path / "alias.png")
    for name in ("photo.png", "alias.png", "absent/../photo.png"):
        with pytest.raises(GpustyleError, match="one of the inputs"):
            check_destination(tmp_path / name, [photo])


def test_an_interrupted_write_leaves_the_earlier_file_alone(tmp_path):
    write_text("earlier", path := tmp_path / "out.txt")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_what_a_killed_write_left_goes_with_the_next_one(tmp_path):
    write_text("earlier", path := tmp_path / "out.txt")
    dying = (
        "import os, sys; from gpustyle.images.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as partial: partial.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", dying, path], check=False).returncode == 9
    assert path.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
    write_text("later", path)
    assert list(tmp_path.iterdir()) == [path]


def test_two_writers_do_not_disturb_each_other(tmp_path):
    with atomic_write(path := tmp_path / "out.txt") as partial:
        partial.write_text("slow")
        write_text("quick", path)
    assert path.read_text() == "slow"


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions and links")
def test_a_private_file_stays_private_and_a_link_stays_a_link(tmp_path):
    (real := tmp_path / "real.txt").touch(mode=0o600)
    (link := tmp_path / "link.txt").symlink_to(real)
    write_text("new", link)
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600
