"""The routes."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.resources import files

from anyio import CapacityLimiter, to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from deciban.errors import DecibanError, unknown_name
from deciban.files import StrPath
from deciban.server.guard import Access, Guard
from deciban.server.live import LiveModel
from deciban.server.messages import Endpoint, Refusal, Service, read_body, refusal, reply
from deciban.server.openapi import openapi, route_of

_QUICK_BYTES = 8192
_SLOW_AT_ONCE = 4

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def create_app(path: StrPath, *, token: str | None = None, allowed_hosts: Iterable[str] = ()) -> Starlette:
    """The ASGI app for the classifier or network in a file, loaded and warm.

    With a `token`, requests need `Authorization: Bearer TOKEN`. `allowed_hosts` are the names besides
    localhost that it may be called by.
    """
    access = Access(token, allowed_hosts)
    return build_app(LiveModel(path), access)


def build_app(model: LiveModel, access: Access) -> Starlette:
    slow = CapacityLimiter(_SLOW_AT_ONCE)

    async def health(request: Request) -> Response:
        return reply({"status": "ok"} | (model.status() if access.has_token(request.scope) else {}))

    async def describe(request: Request) -> Response:
        status, service = model.status(), model.current.service
        return await to_thread.run_sync(lambda: reply(status | service.describe()), limiter=slow)

    async def description(request: Request) -> Response:
        return reply(openapi(model.current.service, has_token=access.token is not None))

    async def no_route(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        path = request.scope["path"][:100]
        if error.status_code == 405 and error.headers:
            return refusal(
                f"{path} takes {error.headers['Allow']}, not {request.method}.", 405, error.headers
            )
        where = f"for a {model.current.service.kind}"
        return refusal(unknown_name("route", path, [route.path for route in api], where), error.status_code)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with model.following():
            yield

    api = [_question(model, *named, slow) for named in model.current.service.endpoints.items()]
    api += [Route("/health", health), Route("/model", describe), Route("/openapi.json", description)]
    page = [_page_file(file.name, file.read_bytes()) for file in (files(__package__) / "static").iterdir()]
    public = frozenset(["/health", *(route.path for route in page)])
    return Starlette(
        routes=api + page,
        middleware=[Middleware(Guard, access, public)],
        exception_handlers={HTTPException: no_route, Exception: _fault},
        lifespan=lifespan,
    )


def _question(model: LiveModel, name: str, endpoint: Endpoint, slow: CapacityLimiter) -> Route:
    def answer(service: Service, body: bytes) -> Response:
        try:
            return reply(getattr(service, name)(**endpoint.arguments(body)))
        except RecursionError:
            raise Refusal(400, "The body is nested too deeply.") from None

    async def respond(request: Request) -> Response:
        try:
            body, service = await read_body(request, endpoint.most_bytes), model.current.service
            if len(body) <= _QUICK_BYTES and service.is_quick(name):
                return answer(service, body)
            return await to_thread.run_sync(answer, service, body, limiter=slow)
        except DecibanError as error:
            return refusal(error, error.status if isinstance(error, Refusal) else 422)
        except ClientDisconnect:
            return refusal("The body was cut off.", 400)

    return Route(route_of(name), respond, methods=["POST"])


def _page_file(name: str, content: bytes) -> Route:
    async def respond(request: Request) -> Response:
        return Response(content, 200, _PAGE_HEADERS, _MEDIA_TYPES.get(name.rpartition(".")[2]))

    return Route("/" if name == "index.html" else f"/static/{name}", respond)


async def _fault(request: Request, error: Exception) -> Response:
    return refusal("The server failed. Its log has the cause.", 500)
