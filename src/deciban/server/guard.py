"""Who may ask: the address listened on, the Host header, the calling page and the token."""

import hmac
import re
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from deciban.errors import DecibanError
from deciban.server.messages import refusal

SHORTEST_PUBLIC_TOKEN = 16
_MAKE_A_TOKEN = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]{2,45})\]|([a-z0-9_.-]{1,254}))(?::\d{1,5})?")


def listening_address(host: str, token: str | None) -> IPv4Address | IPv6Address:
    """The address to bind, if it is loopback or a token guards it.

    >>> str(listening_address("localhost", None))
    '127.0.0.1'
    """
    try:
        address = ip_address("127.0.0.1" if host.lower() == "localhost" else host.strip("[]"))
    except ValueError:
        raise DecibanError(f"The host is {host!r}. Give an IP address, such as 127.0.0.1.") from None
    if not address.is_loopback and len(token or "") < SHORTEST_PUBLIC_TOKEN:
        raise DecibanError(
            f"Other machines could reach {host}, so it needs a token of at least {SHORTEST_PUBLIC_TOKEN} "
            f"characters, in DECIBAN_TOKEN or --token. {_MAKE_A_TOKEN}"
        )
    return address


def _host_name(authority: str) -> str:
    """The name in `name:port`, or "" if it is malformed."""
    found = _AUTHORITY.fullmatch(authority.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""


class Access:
    """The rules. A hostile page can point a name of its own at this server, so names must be listed."""

    def __init__(self, token: str | None = None, allowed_hosts: Iterable[str] = ()) -> None:
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise DecibanError(
                f"The token is empty, or has spaces or characters beyond ASCII. {_MAKE_A_TOKEN}"
            )
        self.token = None if token is None else token.encode()
        self._names = {"localhost"}
        for host in [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts:
            if not (name := _host_name(host)):
                raise DecibanError(
                    f"The allowed host is {host!r}. Give a bare name, like models.example.org."
                )
            self._names.add(name)
        self.knows = lru_cache(64)(self._knows)

    def _knows(self, authority: bytes) -> bool:
        name = _host_name(authority.decode("latin-1"))
        try:
            return name in self._names or ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return False

    def has_token(self, scope: Scope) -> bool:
        if self.token is None:
            return True
        scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.token)

    def objection(self, scope: Scope, needs_token: bool) -> Response | None:
        headers = dict(scope["headers"])
        if not self.knows(host := headers.get(b"host", b"")[:300]):
            shown = host.decode("latin-1")
            return refusal(f"The Host header is {shown!r}. To be called by that name, add --allow-host.", 400)
        if b"origin" in headers and not self.knows(headers[b"origin"].partition(b"://")[2][:300]):
            return refusal("Pages of other sites may not call this server.", 403)
        if needs_token and not self.has_token(scope):
            cause = "The token is missing or wrong. Send the header 'Authorization: Bearer TOKEN'."
            return refusal(cause, 401, {"WWW-Authenticate": "Bearer"})
        return None


class Guard:
    """Middleware that applies the rules. The `public` paths tell nothing of the model, and need no token."""

    def __init__(self, app: ASGIApp, access: Access, public: frozenset[str]) -> None:
        self._app, self._access, self._public = app, access, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        objection = None
        if scope["type"] == "http":
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            objection = self._access.objection(scope, path not in self._public)
        await (objection or self._app)(scope, receive, send)
