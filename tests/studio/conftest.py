import http.client
import io
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
from PIL import Image

from gpustyle.bundled import SAMPLES


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)

    @property
    def pixels(self):
        assert self.status == 200, self.body
        return np.asarray(Image.open(io.BytesIO(self.body))).astype(int)


class Running:
    """The command in a process of its own, asked as the page asks it."""

    def __init__(self, process, scratch, photo):
        self.process, self.scratch, self.photo = process, scratch, photo
        self.address = process.stdout.readline().strip()
        self.port, self.root = urlsplit(self.address).port, urlsplit(self.address).path
        self.work = self.ask("GET", "start").json["first_work"]

    def ask(self, method, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            body = json.dumps(body).encode() if isinstance(body, dict) else body
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path if path.startswith("/") else self.root + path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, dict(response.headers), response.read())

    def upload(self, role, name, content):
        return self.ask("POST", f"upload/{role}?{urlencode({'name': name})}", content)

    def draw(self, of, work, side, window=None):
        return self.ask("POST", "draw", {"of": of, "work": work, "side": side, "window": window})

    @property
    def files(self):
        return sorted(path for path in self.scratch.glob("gpustyle-studio-*/**/*") if path.is_file())


@pytest.fixture(scope="session")
def start_studio(tmp_path_factory):
    photo = tmp_path_factory.mktemp("photo") / "hills.jpg"
    with Image.open(SAMPLES / "mountains.jpg") as picture:
        picture.reduce(4).save(photo)

    @contextmanager
    def start(*flags, **environment):
        scratch = tmp_path_factory.mktemp("studio")
        environment = os.environ | {"TMPDIR": str(scratch), "OMP_NUM_THREADS": "1"} | environment
        command = [sys.executable, "-m", "gpustyle", "studio", photo, *flags]
        where = {"env": environment, "cwd": Path(__file__).parents[2]}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **where) as process:
            try:
                yield Running(process, scratch, photo)
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def studio(start_studio):
    with start_studio("--no-browser") as running:
        yield running
