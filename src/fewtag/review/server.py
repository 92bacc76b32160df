"""The review's web server. It answers only this machine's browser, and only with the token."""

import json
import secrets
import socket
from importlib.resources import files
from importlib.resources.abc import Traversable

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fewtag._common.errors import FewtagError, ImageError
from fewtag.formats.answers.edits import Corners
from fewtag.review.api import ACTIONS, PageRequest
from fewtag.review.previews import preview
from fewtag.review.session import Session

HOST = "127.0.0.1"
# Enough to list every card of the largest folder as passed.
_MOST_BODY_BYTES = 20_000_000
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SIDES = {"small": 400, "large": 1280}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server:
    """Bound from the start, so that its `address` can be printed before it runs."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise FewtagError(
                f"Cannot listen on port {port} ({error}). Give another --port."
            ) from error
        self.port = self._socket.getsockname()[1]
        self.token = secrets.token_urlsafe(18)
        self.address = f"http://{HOST}:{self.port}/{self.token}/"
        self.runner: uvicorn.Server | None = None

    def run(self, session: Session) -> None:
        """Serve the session until Ctrl+C."""
        app = _Guard(_application(session, self.token), self.port, self.token)
        config = uvicorn.Config(
            app,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        self.runner = _Runner(config, session)
        self.runner.run([self._socket])


class _Runner(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, session: Session) -> None:
        super().__init__(config)
        self._session = session

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # An export may be waiting for the folder to be encoded, and would hold Ctrl+C up.
        self._session.stop()
        await super().shutdown(sockets)


class _Guard:
    """Refuses strangers. Another site can make a browser call this port, or point a name at it."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = {f"{HOST}:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        has_unknown_size = "transfer-encoding" in headers
        app = self._app
        if not self._is_from_the_page(scope["path"], headers):
            app = PlainTextResponse("Open the address that `fewtag review` printed.", 403, _HEADERS)
        elif has_unknown_size or int(headers.get("content-length", 0)) > _MOST_BODY_BYTES:
            app = PlainTextResponse("The request is too large.", 413, _HEADERS)
        await app(scope, receive, send)

    def _is_from_the_page(self, path: str, headers: Headers) -> bool:
        host = headers.get("host")
        if host not in self._hosts or headers.get("origin") not in (None, f"http://{host}"):
            return False
        token = path.removeprefix("/").partition("/")[0]
        return secrets.compare_digest(token.encode(), self._token)


def _application(session: Session, token: str) -> Starlette:
    async def act(request: Request) -> Response:
        action = ACTIONS.get(request.path_params["action"])
        if action is None:
            return _json({"error": "There is no such action."}, 404)
        try:
            page_request = msgspec.json.decode(await request.body(), type=PageRequest)
            return _json({"result": await run_in_threadpool(action, session, page_request)})
        except (FewtagError, msgspec.DecodeError, RecursionError, UnicodeError) as error:
            return _json({"error": str(error)}, 400)
        except OSError as error:
            return _json({"error": f"Nothing was saved: {error}"}, 500)

    def picture(request: Request) -> Response:
        edges = request.query_params.get("part", "0,0,1,1")
        try:
            part = msgspec.json.decode(f"[{edges}]", type=Corners)
            side = _SIDES[request.path_params["size"]]
            jpeg = preview(session, request.path_params["key"], side, part)
        except (ImageError, KeyError, msgspec.DecodeError):
            return Response(status_code=404, headers=_HEADERS)
        headers = _HEADERS | {"Cache-Control": "private, max-age=3600"}
        return Response(jpeg, headers=headers, media_type="image/jpeg")

    routes = [
        Route(f"/{token}/picture/{{key}}/{{size}}", picture),
        Route(f"/{token}/api/{{action}}", act, methods=["POST"]),
    ]
    for file in files(__package__).joinpath("page").iterdir():
        suffix = file.name.rpartition(".")[2]
        if suffix in _MEDIA_TYPES:
            routes.append(_file_route(token, file, _MEDIA_TYPES[suffix]))
    return Starlette(routes=routes)


def _file_route(token: str, file: Traversable, media_type: str) -> Route:
    content = file.read_bytes()
    name = "" if file.name == "index.html" else file.name
    return Route(
        f"/{token}/{name}",
        lambda request: Response(content, headers=_HEADERS, media_type=media_type),
    )


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, _HEADERS, "application/json")
