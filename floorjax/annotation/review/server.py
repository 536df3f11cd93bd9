"""The review app's HTTP side. It listens on loopback, and answers only its own page, at a secret address."""

import contextlib
import functools
import json
import mimetypes
import secrets
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import flask
import waitress

from floorjax.annotation.review.session import ReviewSession, Submission
from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.settings import validated
from floorjax.timeline.clock import MAX_DURATION_MS
from floorjax.timeline.recording import MediaFile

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


def serve(session: ReviewSession, media_folder: Path | None, port: int, announce: Callable[[str], None]) -> None:
    """Serves the review app until interrupted. Port 0 takes any free one. `announce` is given the address."""
    token = secrets.token_hex(16)
    app = create_app(session, token, media_folder)
    with error_context(f"cannot listen on port {port} (choose another with --port)", OSError, OverflowError):
        server: Any = waitress.create_server(
            app, host="127.0.0.1", port=port, threads=8, max_request_body_size=MAX_REQUEST_BYTES
        )
    with contextlib.closing(server):
        announce(f"http://127.0.0.1:{server.effective_port}/{token}/")
        server.run()


def create_app(session: ReviewSession, token: str, media_folder: Path | None = None) -> flask.Flask:
    """Builds the Flask app for a review session, with every route under `/<token>/`.

    The token keeps out the machine's other accounts. It is in the path, because a cookie would go to every port.
    """
    app = flask.Flask(__name__, static_folder=None)
    media, lock = _Media(session, media_folder), threading.Lock()

    def answer(screen: Callable[[], dict[str, Any]]) -> flask.Response:
        with lock:
            state = screen()
        response = flask.jsonify({**state, "media": media.playlists(state) if "window" in state else {}})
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
    @app.get(f"/{token}/<any('review.css', 'review.js', 'timeline.js', 'player.js'):name>")
    def page(name: str = "review.html") -> flask.Response:
        return flask.send_from_directory(Path(__file__).parent, name)

    @app.get(f"/{token}/api/at/<int(signed=True):position>")
    def at(position: int) -> flask.Response:
        return answer(lambda: session.screen(position))

    @app.get(f"/{token}/api/after/<int(signed=True):position>")
    def after(position: int) -> flask.Response:
        return answer(lambda: session.next_after(position))

    @app.post(f"/{token}/api/decide")
    def decide() -> flask.Response:
        return answer(lambda: session.decide(validated(Submission, flask.request.get_json(), "the decision")))

    @app.post(f"/{token}/api/undo")
    def undo() -> flask.Response:
        return answer(lambda: session.undo(validated(str, flask.request.get_json(), "the session name")))

    @app.get(f"/{token}/media/<recording>/<int:index>")
    def clip(recording: str, index: int) -> flask.Response:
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


class _Media:
    """A recording's files that are present. The browser seeks in them, so nothing is decoded here."""

    def __init__(self, session: ReviewSession, folder: Path | None) -> None:
        if folder and not folder.is_dir():
            raise FloorjaxError(f"{folder}: no such folder")
        mined_with = session.store.get("media_folder")
        self.folder = folder.resolve() if folder else mined_with and Path(mined_with)
        self._listed = dict(session.store.query("SELECT name, media FROM recordings"))
        self._loose = [path.relative_to(folder) for path in sorted(folder.rglob("*"))] if folder else []
        self.files = functools.lru_cache(maxsize=64)(self._files)

    def _files(self, recording: str) -> list[MediaFile]:
        if not self.folder or recording not in self._listed:
            return []
        listed = [MediaFile(*entry) for entry in json.loads(self._listed[recording])]
        named = [
            MediaFile(_kind(path), path.as_posix(), 0, MAX_DURATION_MS)
            for path in self._loose
            if path.stem == recording
        ]
        return [file for file in listed or named if _kind(Path(file.path)) and (self.folder / file.path).is_file()]

    def playlists(self, screen: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
        """By kind, the files that cover the screen's window. A video's own sound is not listed again."""
        (start, end), files = screen["window"], self.files(screen["recording"])
        videos = {file.path for file in files if file.kind == "video"}
        playlists: dict[str, list[dict[str, Any]]] = {}
        for index, file in enumerate(files):
            if file.start < end and start < file.end and (file.kind == "video" or file.path not in videos):
                playlists.setdefault(file.kind, []).append({"index": index, "start": file.start, "end": file.end})
        return playlists


def _kind(path: Path) -> str:
    kind = (mimetypes.guess_type(path)[0] or "").partition("/")[0]
    return kind if kind in ("audio", "video") else ""
