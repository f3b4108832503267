import errno
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gpustyle import GpustyleError
from gpustyle.images.atomic import atomic_write, write_text
from gpustyle.images.destination import check_destination
from gpustyle.images.working_files import working_file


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
    assert path.read_text() == "earlier" and [left.read_text() for left in tmp_path.glob(".*.txt")] == ["half"]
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


def test_a_writer_on_another_host_keeps_its_partial_file(tmp_path, monkeypatch):
    slow = (
        "import sys; from gpustyle.images.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as partial: partial.write_text('slow'); print(flush=True); sys.stdin.read()"
    )
    monkeypatch.setattr(psutil, "pid_exists", lambda pid: False)
    path = tmp_path / "out.txt"
    with subprocess.Popen([sys.executable, "-c", slow, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        write_text("quick", path)
    assert other.returncode == 0 and path.read_text() == "slow" and list(tmp_path.iterdir()) == [path]


def test_what_a_second_writer_abandoned_goes_too(tmp_path):
    path = tmp_path / "out.txt"
    with working_file(path, "partial", "first"), working_file(path, "partial", "second") as second:
        second.touch()
    write_text("later", path)
    assert list(tmp_path.iterdir()) == [path]


def test_many_writers_at_once_each_leave_a_whole_file(tmp_path):
    texts, path = [str(number) * 1000 for number in range(60)], tmp_path / "out.txt"
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda text: write_text(text, path), texts))
    assert path.read_text() in texts and list(tmp_path.iterdir()) == [path]


def test_a_write_does_not_list_its_folder(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("scandir", "listdir"):
            patch.delattr(os, name)
        write_text("whole", check_destination(tmp_path / "out.png", []))
    assert (tmp_path / "out.png").read_text() == "whole"


def test_a_drive_without_locks_can_be_written(tmp_path, monkeypatch):
    def flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    write_text("whole", path := tmp_path / "out.txt")
    assert path.read_text() == "whole" and list(tmp_path.iterdir()) == [path]


def test_a_folder_that_forbids_writing_is_tried_once(tmp_path, monkeypatch):
    """On Windows, `tempfile` takes the refusal for a name that is in use, and tries 2**31 others."""
    tried = []

    def forbid(name, *arguments, **options):
        tried.append(name)
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(GpustyleError, match=r"cannot write .*: Permission denied"):
        patch.setattr(os, "open", forbid)
        patch.delattr(tempfile, "TemporaryFile")
        check_destination(tmp_path / "out.png", [])
    assert len(tried) == 1
