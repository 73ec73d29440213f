"""The serve command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from deciban.cli.output import note


def serve(
    file: Annotated[Path, Parameter(help="A classifier's model file, or a network file.")],
    /,
    *,
    host: Annotated[
        str, Parameter(help="The IP address to listen on. Beyond loopback, it needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Parameter(help="The port, or 0 for any free one.")] = 8000,
    token: Annotated[
        str | None,
        Parameter(
            help="Requests must then send 'Authorization: Bearer TOKEN'. The variable is more private.",
            env_var="DECIBAN_TOKEN",
            allow_leading_hyphen=True,
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Parameter(help="A name besides localhost that it may be called by. Repeatable.")
    ] = None,
) -> None:
    """Serve a classifier or a network as a JSON API, with a page to explore it.

    Replace the file, and the server takes up the new model.

    For example:
      deciban serve tickets.deciban --port 8000
      curl localhost:8000/predict -d '{"rows": ["I was charged twice"]}'
    """
    import logging

    from deciban import server

    def announce(url: str) -> None:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("deciban.server").setLevel(logging.INFO)
        note(f"Serving {file} at {url} (Ctrl+C stops it).")

    server.serve(file, host=host, port=port, token=token, allowed_hosts=allow_host or (), ready=announce)
