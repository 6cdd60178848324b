"""The participants' page and what it calls.

A request names no participant and no result, only a trial's number. Whose trial that is follows
from the token in its Authorization header, so there is no address of anybody else's data.
"""

import logging
import socket
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import MSTError, require_range
from .store import Participant, Study

try:
    import waitress
    from flask import Flask, Response, abort, request
    from werkzeug.exceptions import HTTPException
except ImportError as error:
    raise MSTError(
        "Serving a study needs Flask and waitress: pip install flask waitress"
    ) from error

_STATIC = Path(__file__).with_name("static")
# Stated here because Windows takes them from its registry, where they are often wrong.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".wav": "audio/wav",
    ".png": "image/png",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src blob: data:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_MAX_REQUEST_BYTES = 100_000
_MAX_SECONDS = 1e7


def serve_study(
    folder: str | Path,
    host: str = "127.0.0.1",
    port: int = 8765,
    *,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve until interrupted. `on_ready` gets the address; port 0 takes any that is free."""
    require_range("port", port, 0, 65535)
    if not host.strip():  # which a socket would take for every interface
        raise MSTError("host is empty; give an address such as 127.0.0.1.")
    study = Study(folder)
    study.require_media()
    family, named = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise MSTError(
            f"Port {port} of {host} is in use or cannot be opened; choose another port or host."
        ) from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is no fault
    with listener:
        server = waitress.create_server(
            make_app(study),
            sockets=[listener],
            threads=8,
            connection_limit=500,
            max_request_body_size=_MAX_REQUEST_BYTES,
        )
        if on_ready is not None:
            on_ready(f"http://{named}:{listener.getsockname()[1]}")
        server.run()


def make_app(study: Study) -> Flask:
    """The study as a WSGI application."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES

    @app.get("/", defaults={"name": "page.html"})
    @app.get("/<any('page.css', 'page.js', 'api.js', 'elements.js', 'scales.js'):name>")
    def page(name: str) -> Response:
        return _bare(_STATIC / name)

    @app.get("/api/next")
    def next_trial() -> dict[str, Any]:
        return _next(study, _caller(study))

    @app.get("/api/trials/<int:trial>/<role>")
    def media(trial: int, role: str) -> Response:
        files = study.shown(_caller(study, trial).number, trial).files
        return _bare(files[role] if role in files else abort(404))

    @app.put("/api/trials/<int:trial>")
    def answer(trial: int) -> dict[str, Any]:
        number = _caller(study, trial).number
        if not study.record(number, trial, *_answers(study)):
            abort(409, "This one was already answered, and the first answers were kept.")
        return _next(study, _caller(study))

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def _bare(path: Path) -> Response:
    """Unlike `send_file`, this tells neither the file's name nor its time."""
    return Response(path.read_bytes(), mimetype=_TYPES[path.suffix])


def _caller(study: Study, trial: int = 1) -> Participant:
    """Whoever holds the request's token, if they have got as far as `trial`."""
    found = study.participant(request.headers.get("Authorization", "").removeprefix("Bearer "))
    if found is None:
        abort(403, "This link is not valid. Open the whole link that you were sent.")
    if not 1 <= trial <= min(found.done + 1, found.total):
        abort(404)
    return found


def _next(study: Study, participant: Participant) -> dict[str, Any]:
    asked, trial = study.questionnaire, None
    if participant.done < participant.total:
        shown = study.shown(participant.number, participant.done + 1)
        trial = {"session": shown.session, "text": shown.text, "roles": [*shown.files]}
    return {
        "title": asked.title,
        "instructions": asked.instructions,
        "result": asked.result,
        "questions": [asdict(question) for question in asked.questions],
        "done": participant.done,
        "total": participant.total,
        "trial": trial,
    }


def _answers(study: Study) -> tuple[dict[str, float], float | None]:
    """The request's answers, and how many seconds the page says that they took."""
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    questions = study.questionnaire.questions
    answers = body.get("answers") if isinstance(body, dict) else None
    if not isinstance(answers, dict) or answers.keys() != {q.name for q in questions}:
        abort(400, "Every question needs an answer.")
    if not all(question.allows(answers[question.name]) for question in questions):
        abort(400, "An answer is not on its scale.")
    seconds = body.get("seconds")
    is_time = type(seconds) in (int, float) and 0 <= seconds < _MAX_SECONDS
    return {q.name: answers[q.name] for q in questions}, seconds if is_time else None
