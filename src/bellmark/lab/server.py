"""Serves the lab to this machine alone."""

import contextlib
import errno
import mimetypes
import socket
import threading
import webbrowser
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bellmark.core.errors import BellmarkError, check_choice, check_count
from bellmark.core.progress import note
from bellmark.lab.answers import ANSWERS, offer
from bellmark.lab.requests import MOST_BYTES, Question
from bellmark.lab.shelf import Shelf

LOOPBACK, USUAL_PORT = "127.0.0.1", 8765
# Windows takes these from its registry, where they are often wrong, and then no script runs.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def serve(problem: object = None, *, port: int | None = None, browser: bool = True) -> None:
    """Serve the lab, on `problem` if one is given, until Ctrl-C."""
    shelf = Shelf(problem)
    with listen(port) as listener:
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        note(f"The lab is at {address}  Ctrl-C stops it.")
        threading.Thread(target=_warm_up, args=[shelf], daemon=True).start()
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            make_server(shelf).run([listener])


def listen(port: int | None) -> socket.socket:
    """A socket on loopback. With no port stated, any free one stands in for the usual one."""
    wanted = USUAL_PORT if port is None else check_count("port", port, 0, 65_535)
    try:
        listener = socket.create_server((LOOPBACK, wanted))
        # Else an answer's body waits up to 40 ms for its headers to be acknowledged.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return listener
    except OSError as error:
        if port is not None:
            cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise BellmarkError(
                f"Cannot open port {port}: {cause}. Choose another with --port, or leave that out."
            ) from None
    note(f"Port {wanted} is not free, so the lab takes another.")
    return listen(0)


def make_server(shelf: Shelf) -> uvicorn.Server:
    async def start(_: Request) -> Response:
        return _json(offer(shelf))

    async def answer(request: Request) -> Response:
        try:
            respond = ANSWERS[check_choice("question", request.path_params["name"], ANSWERS)]
            question = msgspec.json.decode(await _body(request), type=Question)
            return _json(await run_in_threadpool(respond, shelf, question))
        except BellmarkError as error:
            return _json({"error": str(error)})  # an answer like any other, for the page to show
        except (msgspec.DecodeError, RecursionError, ClientDisconnect) as error:
            return _json({"error": f"The lab cannot read this view: {error}."})

    for suffix, kind in TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = Starlette(
        routes=[
            Route("/api/start", start),
            Route("/api/{name}", answer, methods=["POST"]),
            Mount("/shared", StaticFiles(packages=[("bellmark.views.pages", "assets")])),
            Mount("/", StaticFiles(packages=[("bellmark.lab", "static")], html=True)),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"]),
            Middleware(_SameOrigin),
        ],
    )
    quiet: Any = {"log_level": "critical", "lifespan": "off", "ws": "none"}
    return uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=0.3, **quiet))  # type: ignore[arg-type]


class _SameOrigin:
    """Refuses what another site's page sends, and keeps this one from loading from elsewhere."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        own = f"http://{headers['host']}"
        refusal = Response("The lab answers only its own page.", 403)
        respond = self.app if headers.get("origin", own) == own else refusal
        await respond(scope, receive, send_guarded)


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise BellmarkError(f"The lab takes requests of up to {MOST_BYTES:,} bytes.")
    return bytes(body)


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _warm_up(shelf: Shelf) -> None:
    """Load or compile what the first clicks will need."""
    question = Question(shelf.first, episodes="2", seeds="2")
    for respond in ANSWERS.values():
        with contextlib.suppress(BellmarkError):
            respond(shelf, question)
