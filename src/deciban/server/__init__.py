"""A read-only JSON API for a classifier or a network, and a page to explore it."""

from deciban.errors import require_extra

require_extra("serve", "starlette", "uvicorn", "orjson")

from deciban.server.app import create_app  # noqa: E402
from deciban.server.running import serve  # noqa: E402

__all__ = ["create_app", "serve"]
