"""Serving the app to its reviewer alone: not to a node's other users, nor to other web pages."""

import re
import secrets
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse

from psrvet.errors import UsageError

HOST = "127.0.0.1"
USUAL_PORT = 8642

# Any port, since a tunnel may end on another. Any other name would be DNS rebinding.
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guarded(app: FastAPI, token: str) -> FastAPI:
    """Only the package's own scripts and styles are served without the token."""

    @app.middleware("http")
    async def guard(request: Request, answer: Callable) -> Response:
        refusal = _refusal(request, token.encode())
        response = PlainTextResponse(refusal, 403) if refusal else await answer(request)
        response.headers.update(_HEADERS)
        return response

    return app


def _refusal(request: Request, token: bytes) -> str | None:
    if not _LOOPBACK.fullmatch(request.headers.get("host", "")):
        return "Open the app as localhost or 127.0.0.1, through an SSH tunnel if need be."
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    offered = (bearer, request.query_params.get("token", ""))
    has_token = any(secrets.compare_digest(text.encode(), token) for text in offered)
    if has_token or request.scope["path"].startswith("/static/"):
        return None
    return "This token is wrong or has expired. Open the whole address that the app printed."


def listen(port: int | None) -> socket.socket:
    """Take the port. With None, the usual one if it is free, and any other if not."""
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise UsageError(
            f"port {port}: {error.strerror}; leave out --port for a free one"
        ) from None
    # asyncio does this only for sockets that it made, and without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        access_log=False,  # It would hold the token.
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=300,  # A new connection through a tunnel costs round trips.
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
