"""The review app's HTTP side. It listens on loopback, and answers only its own page, at a secret address."""

import contextlib
import secrets
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import flask
import waitress

from floorjax.annotation.review.media import Media
from floorjax.annotation.review.session import ReviewSession, Submission, Switch, Undo
from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.settings import validated

MAX_REQUEST_BYTES = 1 << 16
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; media-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def serve(session: ReviewSession, media: Media, port: int, announce: Callable[[str], None]) -> None:
    """Serves the review app until interrupted. Port 0 takes any free one. `announce` is given the address."""
    token = secrets.token_hex(16)
    app = create_app(session, token, media)
    with error_context(f"cannot listen on port {port} (choose another with --port)", OSError, OverflowError):
        server: Any = waitress.create_server(
            app, host="127.0.0.1", port=port, threads=8, max_request_body_size=MAX_REQUEST_BYTES
        )
    with contextlib.closing(server):
        announce(f"http://127.0.0.1:{server.effective_port}/{token}/")
        server.run()


def create_app(session: ReviewSession, token: str, media: Media) -> flask.Flask:
    """Builds the Flask app for a review session, with every route under `/<token>/`.

    The token keeps out the machine's other accounts. It is in the path, because a cookie would go to every port.
    """
    app = flask.Flask(__name__, static_folder=None)
    lock = threading.Lock()

    def answer(screen: Callable[[], dict[str, Any]]) -> flask.Response:
        with lock:
            state = screen()
        clip = media.clip(state["recording"], state["window"]) if "window" in state else {}
        response = flask.jsonify(state | clip)
        response.cache_control.no_store = True
        return response

    @app.before_request
    def refuse_others() -> tuple[dict[str, str], int] | None:
        if not _is_own(flask.request):
            return {"error": "This app answers only its own page, at localhost."}, 403
        if not secrets.compare_digest(flask.request.path.split("/")[1].encode(), token.encode()):
            return {"error": "Refused. Open the whole address that the server printed when it last started."}, 403
        return None

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(FloorjaxError)
    @app.errorhandler(sqlite3.Error)
    def refuse(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400 if isinstance(error, FloorjaxError) else 503

    @app.get(f"/{token}/")
    @app.get(f"/{token}/<name>")
    def page(name: str = "review.html") -> flask.Response:
        return flask.send_from_directory(Path(__file__).with_name("page"), name)

    @app.get(f"/{token}/api/at/<int(signed=True):position>")
    def at(position: int) -> flask.Response:
        return answer(lambda: session.screen(position))

    @app.get(f"/{token}/api/after/<int(signed=True):position>")
    def after(position: int) -> flask.Response:
        return answer(lambda: session.next_after(position))

    @app.get(f"/{token}/api/before/<int:position>")
    def before(position: int) -> flask.Response:
        return answer(lambda: session.before(position))

    @app.post(f"/{token}/api/decide")
    def decide() -> flask.Response:
        return answer(lambda: session.decide(validated(Submission, flask.request.get_json(), "the decision")))

    @app.post(f"/{token}/api/undo")
    def undo() -> flask.Response:
        return answer(lambda: session.undo(validated(Undo, flask.request.get_json(), "the undo")))

    @app.post(f"/{token}/api/switch")
    def switch() -> flask.Response:
        return answer(lambda: session.switch(validated(Switch, flask.request.get_json(), "the mode")))

    @app.get(f"/{token}/media/<recording>/<int:index>")
    def media_file(recording: str, index: int) -> flask.Response:
        if not media.folder or index >= len(files := media.files(recording)):
            flask.abort(404)
        return flask.send_from_directory(media.folder, files[index].path)

    return app


def _is_own(request: flask.Request) -> bool:
    """A tunnel changes the port, so any port will do. Any other name is a site that has pointed its DNS here."""
    origin = request.headers.get("Origin", f"http://{request.host}")
    site = request.headers.get("Sec-Fetch-Site", "none")
    follows_link = request.endpoint == "page" and request.headers.get("Sec-Fetch-Dest") == "document"
    local = urlsplit(f"//{request.host}").hostname in _LOCAL_NAMES
    return local and origin == f"http://{request.host}" and (site in ("same-origin", "none") or follows_link)
