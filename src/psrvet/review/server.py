"""Serving the app on the loopback interface."""

import socket

import uvicorn
from starlette.types import ASGIApp

from psrvet.errors import UsageError

HOST = "127.0.0.1"
USUAL_PORT = 8642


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


def make_server(app: ASGIApp) -> uvicorn.Server:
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
