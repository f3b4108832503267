"""Who may use the studio, what it reads, and what it leaves behind."""

import signal
import sys
import time

import psutil
import pytest

from gpustyle.cli.main import main
from gpustyle.studio.routes import MOST_UPLOAD_BYTES


def test_it_listens_on_the_loopback_address_alone(studio):
    sockets = psutil.Process(studio.process.pid).net_connections()
    assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", studio.port)]


def test_only_the_whole_address_gets_in(studio):
    assert studio.ask("GET", "").status == 200
    for path in ("/", "/start", studio.root[:-2] + "/start", studio.root[:-1] + "x/start", "/%C3%A9/start"):
        answer = studio.ask("GET", path)
        assert answer.status == 403 and studio.root[1:-1].encode() not in answer.body


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # a tunnel from another port
        ({"Host": "other.invalid"}, 403),
        ({"Host": "localhost.other.invalid", "Origin": "http://localhost.other.invalid"}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_must_be_its_own(studio, headers, status):
    assert studio.ask("POST", "quote", {"work": studio.work, "format": "png"}, **headers).status == status


def test_it_reads_no_file_that_a_request_names(studio):
    path = str(studio.photo)
    for change in ({"photo": path}, {"painting": path}, {"settings": [["mask", path]]}):
        assert studio.draw("draft", studio.work | change, 64).status == 400
    assert studio.ask("GET", "../routes.py").status == studio.ask("GET", "web/../errors.py").status == 404


def test_an_upload_over_the_limit_is_refused_before_it_is_sent(studio):
    assert studio.ask("POST", "upload/photo?name=a.jpg", Content_Length=str(MOST_UPLOAD_BYTES + 1)).status == 413


def test_an_uploads_name_decides_nothing_on_disk(studio):
    before, name = set(studio.files), "../../escape.jpg"
    assert studio.upload("photo", name, studio.photo.read_bytes()).json["name"] == name
    assert set(studio.files) > before and not list(studio.scratch.parent.rglob("*escape*"))


@pytest.mark.skipif(sys.platform == "win32", reason="no such signals")
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP"])
def test_the_browser_is_opened_privately_and_nothing_is_left_on_exit(start_studio, tmp_path, ending):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.partial && mv {opened}.partial {opened}\n')
    browser.chmod(0o755)
    with start_studio(BROWSER=str(browser)) as studio:
        for _ in range(300):
            if not opened.exists():
                time.sleep(0.1)
        (page,) = (file for file in studio.files if file.as_uri() == opened.read_text().strip())
        assert studio.address in page.read_text() and page.parent.stat().st_mode & 0o077 == 0

        studio.upload("painting", "mine.jpg", studio.photo.read_bytes())
        studio.ask("PUT", "export", {"work": studio.work | {"settings": [["size", 20_000]]}, "format": "tif"})
        studio.process.send_signal(getattr(signal, ending))
        assert studio.process.wait(60) == 0
        assert not list(studio.scratch.glob("gpustyle-studio-*")) and studio.photo.exists()


def test_the_command_refuses_a_busy_port_and_a_bad_file_in_one_line(studio, tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    cut = tmp_path / "cut.jpg"
    cut.write_bytes(studio.photo.read_bytes()[:3000])
    for arguments, words in (
        (["--port", str(studio.port)], f"cannot listen on port {studio.port}"),
        ([str(cut)], "cannot read photo cut.jpg: it is damaged or cut short"),
        ([str(tmp_path / "absent.jpg")], "cannot read photo .*absent.jpg"),
        ([str(studio.photo), "morisot-gardn"], "did you mean the built-in morisot-garden"),
    ):
        with pytest.raises(SystemExit, match=words):
            main(["studio", "--no-browser", *arguments])
