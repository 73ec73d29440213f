"""Listening on a port."""

import os
import socket
from collections.abc import Callable, Iterable

import uvicorn
from starlette.types import ASGIApp

from deciban.errors import DecibanError
from deciban.files import StrPath
from deciban.server.app import create_app
from deciban.server.guard import listening_address

_GRACE_SECONDS = 10


def serve(
    path: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
    ready: Callable[[str], None] | None = None,
) -> None:
    """Serve the classifier or network in a file until interrupted. `ready` is told the URL.

    Port 0 picks a free one. A host beyond loopback is refused without a token.
    """
    address = str(listening_address(host, token))
    if not 0 <= port < 2**16:
        raise DecibanError(f"The port is {port}. Give one from 1 to 65535, or 0 for any free one.")
    app = create_app(path, token=token, allowed_hosts=allowed_hosts)
    with listen(address, port) as listener:
        if ready:
            ready(url_of(listener))
        server_for(app).run([listener])


def listen(address: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise DecibanError(f"Cannot listen on {address}, port {port}: {cause}. Choose another.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"


def server_for(app: ASGIApp) -> uvicorn.Server:
    """Without an access log, which would cost more than most answers do."""
    config = uvicorn.Config(
        app,
        loop="asyncio",  # uvloop accepts one connection a turn, so under load new ones wait for seconds
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)
