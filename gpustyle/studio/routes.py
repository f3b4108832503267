"""What the page may ask for. A request to draw carries the whole work, so none depends on an earlier one."""

import tempfile
import typing
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
from flask import Blueprint, Flask, Response, abort, request, send_file, send_from_directory
from werkzeug.exceptions import HTTPException

from gpustyle import GpustyleError
from gpustyle.studio.export import Order, Suffix
from gpustyle.studio.guard import guard
from gpustyle.studio.library import REDUCED_SIDE
from gpustyle.studio.previews import MOST_SIDE, View
from gpustyle.studio.recipe import command_for, write_recipe
from gpustyle.studio.studio import Studio
from gpustyle.studio.work import describe_controls

MOST_UPLOAD_BYTES = 1_000_000_000
MOST_JSON_BYTES = 20_000_000
_PAGE, _SHARED = Path(__file__).with_name("page"), Path(__file__).parents[1] / "web"

Body = TypeVar("Body")


def make_app(studio: Studio, secret: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_JSON_BYTES
    guard(app, secret)
    for routes in (_page(), _painting(studio), _exporting(studio)):
        app.register_blueprint(routes, url_prefix=f"/{secret}")

    def refuse(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        return Response(studio.library.with_users_names(str(error)), 400, mimetype="text/plain")

    for kind in (HTTPException, GpustyleError, OSError, msgspec.DecodeError, CancelledError):
        app.register_error_handler(kind, refuse)
    return app


def _page() -> Blueprint:
    routes = Blueprint("page", __name__)

    @routes.get("/")
    @routes.get("/<path:name>")
    def file(name: str = "index.html") -> Response:
        folder = _SHARED if name.startswith("web/") else _PAGE
        # Windows may have registered another type for scripts, and a browser refuses a module of that type.
        script = "text/javascript" if name.endswith(".js") else None
        return send_from_directory(folder, name.removeprefix("web/"), mimetype=script)

    return routes


def _painting(studio: Studio) -> Blueprint:
    routes = Blueprint("painting", __name__)

    @routes.get("/start")
    def start() -> Response:
        facts = {
            "controls": describe_controls(),
            "formats": typing.get_args(Suffix),
            "print_dpi": studio.usual_dpi,
            "most_side": MOST_SIDE,
            "reduced_side": REDUCED_SIDE,
            "most_upload_bytes": MOST_UPLOAD_BYTES,
            "pictures": [entry.described() for entry in list(studio.library.entries.values())],
            "first_work": studio.first_work,
            "session": msgspec.Raw(studio.session),
        }
        return Response(msgspec.json.encode(facts), mimetype="application/json")

    @routes.put("/session")
    def keep_session() -> dict[str, Any]:
        studio.session = bytes(_body(msgspec.Raw))
        return {}

    @routes.post("/upload/<any(photo, painting):role>")
    def upload(role: str) -> dict[str, Any]:
        request.max_content_length = MOST_UPLOAD_BYTES
        return studio.library.add(typing.cast(BinaryIO, request.stream), request.args["name"], role).described()

    @routes.post("/draw")
    def draw() -> Response:
        image, media_type = studio.previews.draw(_body(View), request.environ["waitress.client_disconnected"])
        return Response(image, mimetype=media_type)

    return routes


def _exporting(studio: Studio) -> Blueprint:
    routes = Blueprint("exporting", __name__)

    @routes.post("/quote")
    def quote() -> dict[str, Any]:
        order = _body(Order)
        height, width = studio.print_size(order.work)
        return {"height": height, "width": width, "command": command_for(order, studio.library, studio.device_type)}

    @routes.route("/export", methods=["GET", "PUT", "DELETE"])
    def export() -> dict[str, Any]:
        if request.method in ("PUT", "DELETE"):
            studio.replace_export(_body(Order) if request.method == "PUT" else None)
        return studio.export.status() if studio.export else {}

    @routes.get("/export/file")
    def exported() -> Response:
        if not ((export := studio.export) and export.is_ready):
            abort(404, "no export is ready")
        return send_file(export.path, as_attachment=True, download_name=export.name)

    @routes.post("/recipe")
    def recipe() -> Response:
        order, file = _body(Order), tempfile.TemporaryFile(dir=studio.folder)  # noqa: SIM115 (the response closes it)
        write_recipe(file, order, studio.library, studio.device_type)
        file.seek(0)
        return send_file(file, "application/zip")

    return routes


def _body(kind: type[Body]) -> Body:
    return msgspec.json.decode(request.get_data(), type=kind)
