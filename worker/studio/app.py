"""The studio's routes, and the checks that keep every other site and user away from them."""

import secrets
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from worker.monitoring.logs import log_crash
from worker.records.errors import SetupError
from worker.studio.proposals import case_edit, field_edit
from worker.studio.templating import render
from worker.studio.views import evaluated, number_in, regions
from worker.studio.workspace import MENDABLE, DraftMistakes, Run, Workspace, shown_mistakes
from worker.studio.writing import Edit, Writer

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(workspace: Workspace, token: str) -> Flask:
    """Every address begins with the token. A cookie would also go to the machine's other ports."""
    app = Flask(__name__, static_url_path=f"/{token}/static")
    app.config["MAX_CONTENT_LENGTH"] = 32 << 20
    _guard(app, token)
    writer = Writer()

    def current_run() -> Run:
        workspace.refresh()
        if workspace.run is None:
            raise SetupError("the pipeline has mistakes; mend them first")
        return workspace.run

    def offer(edit: Edit) -> dict[str, str]:
        writer.offered = edit
        return {"dialog": render("edit.html", edit=edit)}

    @app.get(f"/{token}/")
    def page() -> str:
        return render("studio.html", file=workspace.project.file)

    @app.get(f"/{token}/regions")
    def current_regions() -> dict[str, Any]:
        workspace.refresh()
        state = {"version": workspace.version, "busy": bool(workspace.run and not workspace.run.is_done)}
        if request.args.get("known") == str(workspace.version):
            return state
        undoable = edit.title if (edit := writer.undoable) else None
        return state | {"regions": regions(workspace, request.args, undoable)}

    @app.post(f"/{token}/evaluate")
    def evaluate() -> dict[str, str]:
        return evaluated(current_run(), request.form["expression"], request.form["record"])

    @app.post(f"/{token}/propose-field")
    def propose_field() -> dict[str, str]:
        run, form = current_run(), request.values
        output = _chosen("output", len(run.diagrams))
        width = form.get("width", "")
        return offer(field_edit(workspace.project, run, output, form["field"], form["action"], width))

    @app.post(f"/{token}/propose-case")
    def propose_case() -> dict[str, str]:
        run = current_run()
        index = _chosen("record", len(run.results))
        return offer(case_edit(workspace.project, run, index, request.form["name"]))

    @app.post(f"/{token}/write")
    def write() -> dict[str, str]:
        writer.write(request.form["edit"])
        return {}

    @app.post(f"/{token}/undo")
    def undo() -> dict[str, str]:
        writer.undo()
        return {}

    app.register_error_handler(Exception, _refusal)
    return app


def _chosen(name: str, count: int) -> int:
    if (number := number_in(request.values, name, count)) is None:
        raise SetupError(f"that {name} is no longer there; choose another")
    return number


def _guard(app: Flask, token: str) -> None:
    @app.before_request
    def refuse_strangers() -> None:
        host, port = request.headers.get("Host"), request.environ["SERVER_PORT"]
        origin = request.headers.get("Origin")
        is_own_host = host in (f"{HOST}:{port}", f"localhost:{port}")
        is_own_origin = origin == f"http://{host}" or (origin is None and request.method in ("GET", "HEAD"))
        given = request.path.removeprefix("/").partition("/")[0]
        if not (is_own_host and is_own_origin and secrets.compare_digest(given.encode(), token.encode())):
            abort(403, "Open the address that tailrace studio printed.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _refusal(error: Exception) -> HTTPException | tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return error
    status = 409
    if not isinstance(error, MENDABLE):
        log_crash(error)  # A traceback could quote a record.
        error, status = (
            SetupError(f"Tailrace met an unexpected {type(error).__name__}; please report it"),
            500,
        )
    is_draft = isinstance(error, DraftMistakes)
    return {"dialog": render("refusal.html", mistakes=shown_mistakes(error), is_draft=is_draft)}, status
