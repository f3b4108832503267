"""Keeping out other users of the machine, and other pages in the browser."""

import re
import secrets

from flask import Flask, Response, abort, request

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # no picture outlives the studio in the browser's cache
}


def guard(app: Flask, secret: str) -> None:
    """The secret begins every path. A cookie would also be sent to every other port of the machine."""

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host", "")
        # A tunnel may have any port. Any other name is a web page that has pointed its own at this machine.
        is_local = re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host)
        is_own_page = request.headers.get("Origin") in (None, f"http://{host}")
        knows_secret = secrets.compare_digest(request.path.split("/")[1].encode(), secret.encode())
        if not (is_local and is_own_page and knows_secret):
            abort(403, "open the whole address that gpustyle studio printed; it changes each time the studio starts")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response
