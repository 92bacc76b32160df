"""The review's web server. It answers only this machine's browser, and only with the token."""

import io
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
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode
from fewtag.review.api import ACTIONS, Order
from fewtag.review.session import Session

HOST = "127.0.0.1"
_MOST_BODY_BYTES = 1_000_000
_KINDS = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_NARROWEST_FRAME = 0.1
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
        self.port, self.token = self._socket.getsockname()[1], secrets.token_urlsafe(18)
        self.address = f"http://{HOST}:{self.port}/{self.token}/"
        self.runner: uvicorn.Server | None = None

    def run(self, session: Session) -> None:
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


def _application(session: Session, token: str) -> Starlette:
    async def act(request: Request) -> Response:
        if (action := ACTIONS.get(request.path_params["action"])) is None:
            return _json({"error": "There is no such action."}, 404)
        try:
            order = msgspec.json.decode(await request.body(), type=Order)
            return _json({"result": await run_in_threadpool(action, session, order)})
        except (FewtagError, msgspec.DecodeError, RecursionError, UnicodeError) as error:
            return _json({"error": str(error)}, 400)
        except OSError as error:
            return _json({"error": f"Nothing was saved: {error}"}, 500)

    def picture(request: Request) -> Response:
        digest, part = request.path_params["digest"], request.query_params.get("part", "0,0,1,1")
        try:
            frame = msgspec.json.decode(f"[{part}]", type=Corners)
            side = _SIDES[request.path_params["size"]]
            data = _preview(session, digest, side, frame)
        except (ImageError, KeyError, msgspec.DecodeError):
            return Response(status_code=404, headers=_HEADERS)
        kept = {"Cache-Control": "private, max-age=3600"}
        return Response(data, headers=_HEADERS | kept, media_type="image/jpeg")

    def page(file: Traversable) -> Route:
        data, kind = file.read_bytes(), _KINDS[file.name.rpartition(".")[2]]
        return Route(
            f"/{token}/{file.name.removeprefix('index.html')}",
            lambda request: Response(data, headers=_HEADERS, media_type=kind),
        )

    parts = files(__package__).joinpath("page").iterdir()
    return Starlette(
        routes=[
            *(page(file) for file in parts if file.name.rpartition(".")[2] in _KINDS),
            Route(f"/{token}/picture/{{digest}}/{{size}}", picture),
            Route(f"/{token}/api/{{action}}", act, methods=["POST"]),
        ]
    )


def _preview(session: Session, digest: str, side: int, frame: Corners) -> bytes:
    """A JPEG that is always made anew, so that no file's own bytes are ever sent."""
    if (span := min(frame[2] - frame[0], frame[3] - frame[1])) < _NARROWEST_FRAME:
        raise ImageError("that part is too narrow")
    found = None
    try:
        with open_image_file(session.gallery.paths[digest]) as (file, found):
            if found != digest:
                raise ImageError("another picture has taken its place")
            image = decode(file, round(side / 2 / span), keep_shape=True)
    except ImageError:
        if found != digest:
            session.list_again()
        raise
    x0, y0, x1, y1 = (edge * size for edge, size in zip(frame, image.size * 2, strict=True))
    scale = min(side / max(x1 - x0, y1 - y0), 1 / span)
    width, height = (max(round(scale * length), 1) for length in (x1 - x0, y1 - y0))
    image = image.resize((width, height), box=(x0, y0, x1, y1))
    image.info.clear()
    image.save(data := io.BytesIO(), "JPEG", quality=82)
    return data.getvalue()


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, _HEADERS, "application/json")
