"""The review's web server. It answers only this machine's browser, and only with the token."""

import json
import secrets
import socket
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import uvicorn
from msgspec import Meta, Struct
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fewtag._common.errors import FewtagError, ImageError
from fewtag.images.thumbnail import thumbnail
from fewtag.labels.table import Answer
from fewtag.review import views
from fewtag.review.opening import Review
from fewtag.review.session import Session

HOST = "127.0.0.1"
_MOST_BODY_BYTES = 1_000_000
_PAGE = {"": "text/html", "style.css": "text/css"} | dict.fromkeys(
    ("app.js", "cards.js", "detail.js", "kit.js"), "text/javascript"
)
_SIDES = {"small": 320, "large": 1280}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Said(Struct):
    id: int
    label: str
    answer: Literal["yes", "no", "unknown", "unlisted"]


class _Order(Struct, forbid_unknown_fields=True):
    """The fields that any action may have."""

    label: str | None = None
    name: str = ""
    id: int | None = None
    ids: list[int] = []
    answers: list[_Said] = []
    on: bool = True
    cut: Annotated[float, Meta(ge=0, le=1)] | None = None
    show: str = "ranked"
    start: int = 0
    held: tuple[int, str] | None = None


class Server:
    """Bound from the start, so that its `address` can be printed before it runs."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise FewtagError(
                f"Cannot listen on port {port} ({error}). Give another --port."
            ) from error
        self.port, self.token = self._socket.getsockname()[1], secrets.token_urlsafe(18)
        self.address = f"http://{HOST}:{self.port}/{self.token}/"
        self.runner: uvicorn.Server | None = None

    def run(self, review: Review, session: Session) -> None:
        app = _Guard(_application(review, session, self.token), self.port, self.token)
        config = uvicorn.Config(
            app,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self.runner = uvicorn.Server(config)
        self.runner.run([self._socket])


class _Guard:
    """Another site can make a browser call this port, or point its own name at it."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{HOST}:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = Headers(scope=scope), self._app
        host, token = headers.get("host"), f"{scope['path']}/".split("/")[1].encode()
        own = host in self._hosts and headers.get("origin", f"http://{host}") == f"http://{host}"
        if not own or not secrets.compare_digest(token, self._token):
            app = PlainTextResponse("Open the address that `fewtag review` printed.", 403, _HEADERS)
        elif (
            "transfer-encoding" in headers
            or int(headers.get("content-length", 0)) > _MOST_BODY_BYTES
        ):
            app = PlainTextResponse("The request is too large.", 413, _HEADERS)
        await app(scope, receive, send)


def _application(review: Review, session: Session, token: str) -> Starlette:
    def known(picture: int | None) -> int:
        if picture is None or not 0 <= picture < len(session.gallery):
            raise FewtagError("There is no such picture.")
        return picture

    def answer(order: _Order) -> list[str]:
        answers = [(known(one.id), one.label, Answer[one.answer.upper()]) for one in order.answers]
        return [one.name.lower() for one in session.answer(answers)]

    def grid(order: _Order) -> views.Json:
        shown = views.grid(session, order.label, order.show, order.start)
        if order.held is None:
            return shown
        return views.holding(session, shown, known(order.held[0]), order.held[1])

    def move_cut(order: _Order) -> None:
        with session.editing(refit=False) as book:
            book.label(order.label or "").cut = order.cut

    actions: dict[str, Callable[[_Order], Any]] = {
        "overview": lambda order: views.overview(session),
        "version": lambda order: session.version,
        "grid": grid,
        "details": lambda order: views.details(session, known(order.id)),
        "answer": answer,
        "skip": lambda order: session.skip(
            list(map(known, order.ids)), order.label or "", order.on
        ),
        "cut": move_cut,
        "add": lambda order: session.add_label(
            order.name, None if order.id is None else known(order.id)
        ),
        "rename": lambda order: session.rename_label(order.label or "", order.name),
        "remove": lambda order: session.remove_label(order.label or ""),
        "restore": lambda order: session.restore_label(order.label or ""),
        "audit": lambda order: views.start_audit(
            session, order.label or "", np.random.default_rng()
        ),
        "export": lambda order: review.export(session, order.name),
    }

    async def act(request: Request) -> Response:
        if (action := actions.get(request.path_params["action"])) is None:
            return _json({"error": "There is no such action."}, 404)
        try:
            order = msgspec.json.decode(await request.body(), type=_Order)
            return _json({"result": await run_in_threadpool(action, order)})
        except (FewtagError, msgspec.DecodeError, RecursionError, UnicodeError) as error:
            return _json({"error": str(error)}, 400)
        except OSError as error:
            return _json({"error": f"Nothing was saved: {error}"}, 500)

    def picture(request: Request) -> Response:
        """Always encoded anew, so that no file's own bytes are ever sent."""
        try:
            path = session.gallery.paths[known(request.path_params["id"])]
            data = thumbnail(path, _SIDES[request.path_params["size"]])
        except (FewtagError, ImageError, KeyError):
            return Response(status_code=404, headers=_HEADERS)
        return Response(
            data,
            headers=_HEADERS | {"Cache-Control": "private, max-age=3600"},
            media_type="image/jpeg",
        )

    def page(name: str) -> Callable[[Request], Response]:
        data = files(__package__).joinpath("page", name or "index.html").read_bytes()
        return lambda request: Response(data, headers=_HEADERS, media_type=_PAGE[name])

    return Starlette(
        routes=[
            *(Route(f"/{token}/{name}", page(name)) for name in _PAGE),
            Route(f"/{token}/picture/{{id:int}}/{{size}}", picture),
            Route(f"/{token}/api/{{action}}", act, methods=["POST"]),
        ]
    )


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, _HEADERS, "application/json")
