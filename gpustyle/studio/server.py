"""Serving the studio on this machine alone, and leaving nothing behind."""

import logging
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import waitress

from gpustyle import GpustyleError
from gpustyle.studio.notes import diverting_warnings
from gpustyle.studio.routes import MOST_UPLOAD_BYTES, make_app
from gpustyle.studio.studio import Studio

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    address: str
    folder: Path
    _waitress: Any

    def open_browser(self) -> None:
        """Through a private file, since other users can read a browser's command line."""
        page = self.folder / "open.html"
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={self.address}">')
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()

    def run(self) -> None:
        """Until Ctrl-C."""
        self._waitress.run()


@contextmanager
def listening(photo: Path, painting: Path, port: int, machine: dict[str, Any]) -> Iterator[Server]:
    """Port 0 is any that is free."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # requests are meant to wait their turn
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise GpustyleError(f"cannot listen on port {port}; choose another with --port ({error})") from None
    with (
        listener,
        diverting_warnings(),
        tempfile.TemporaryDirectory(prefix="gpustyle-studio-", ignore_cleanup_errors=True) as folder,
        closing(Studio(Path(folder), photo, painting, machine)) as studio,
    ):
        secret = secrets.token_urlsafe(18)
        server = waitress.create_server(
            make_app(studio, secret),
            sockets=[listener],
            threads=8,  # more than a browser's connections
            max_request_body_size=MOST_UPLOAD_BYTES + 1,
            channel_request_lookahead=1,  # so that it notices a request that the page has dropped
        )
        yield Server(f"http://{HOST}:{listener.getsockname()[1]}/{secret}/", Path(folder), server)
