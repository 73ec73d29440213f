"""The API's description, made from the same schemas that check its requests."""

from typing import Any

import deciban
from deciban.server.messages import NUMBER, TEXT, Endpoint, Schema, Service, described, record

_STATUS = record(
    status=TEXT,
    kind={"enum": ["classifier", "network"]},
    name=TEXT,
    loaded_at=described(NUMBER, "When the model was read, in seconds since 1970."),
    problem=described({"type": ["string", "null"]}, "Why a replaced file is not being served."),
)


def _content(schema: Schema) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _operation(name: str, summary: str, reply: Schema) -> dict[str, Any]:
    responses = {
        "200": {"description": "The answer.", **_content(reply)},
        "4XX": {"description": "The request is refused, with the cause.", **_content(record(error=TEXT))},
    }
    return {"operationId": name, "summary": summary, "responses": responses}


def _post(name: str, endpoint: Endpoint) -> dict[str, Any]:
    fields = record(**endpoint.fields) | {"required": list(endpoint.required), "additionalProperties": False}
    body = {"required": True, "description": f"At most {endpoint.most_bytes:,} bytes.", **_content(fields)}
    return _operation(name, endpoint.summary, endpoint.reply) | {"requestBody": body}


def openapi(service: Service, *, has_token: bool) -> dict[str, Any]:
    health = _operation("health", "Say that the server is up. The rest needs the token, if any.", _STATUS)
    model = _operation(
        "model", "Give the classes and columns, or the variables and arcs.", {"type": "object"}
    )
    paths = {"/health": {"get": health | {"security": []}}, "/model": {"get": model}}
    paths |= {route_of(name): {"post": _post(name, endpoint)} for name, endpoint in service.endpoints.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"deciban {service.kind}", "version": deciban.__version__},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if has_token else [],
    }


def route_of(endpoint: str) -> str:
    return "/" + endpoint.replace("_", "-")
