"""The OpenAPI document. It is derived from the route table, so no route can be left out."""

import inspect
import logging
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from ...core import Route
from .errors import has_openai_errors
from .table import WEBSOCKET, Entry

log = logging.getLogger(__name__)

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_ERROR = {"type": "object", "properties": {"ok": {"const": False}, "error": {"type": "string"}}}
_OPENAI_ERROR = {"type": "object", "properties": {"error": {"type": "object"}}}
_MODES: dict[str, JsonSchemaMode] = {
    "body": "validation",
    "query": "validation",
    "response": "serialization",
    "events": "serialization",
}


def document(table: Sequence[Entry], *, has_token: bool) -> Json:
    """Describe the table's HTTP routes. OpenAPI has no way to describe a WebSocket. This blocks."""
    listed = [each for each in table if each.route.in_openapi and each.method != WEBSOCKET]
    found, shared = TypeAdapter.json_schemas(_types(listed), ref_template=_SCHEMAS + "{model}")
    definitions = shared.get("$defs", {})
    paths: dict[str, Json] = {}
    for index, entry in enumerate(listed):
        schemas = {
            field: found[(index, field), mode]
            for field, mode in _MODES.items()
            if ((index, field), mode) in found
        }
        operations = paths.setdefault(entry.compiled.path_format, {})
        # Of two routes with one method and path, the first is the one that is served.
        operations.setdefault(entry.method.lower(), _operation(entry, schemas, definitions))
    return {
        "openapi": "3.1.0",
        "info": {"title": "pi-gateway", "version": version("pi-gateway")},
        "security": [{"token": []}] if has_token else [],
        "paths": dict(sorted(paths.items())),
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": definitions | {"Error": _ERROR, "OpenAiError": _OPENAI_ERROR},
        },
    }


def _types(
    entries: Sequence[Entry],
) -> Iterator[tuple[tuple[int, str], JsonSchemaMode, TypeAdapter[Any]]]:
    """Yield each type that the routes declare. One that has no schema is logged and left out."""
    for index, entry in enumerate(entries):
        for field, mode in _MODES.items():
            if (kind := getattr(entry.route, field)) is None:
                continue
            try:
                adapter = TypeAdapter(kind)
                adapter.json_schema(mode=mode)
            except Exception as error:
                log.warning("the %s of %s cannot be described: %s", field, entry.route.path, error)
            else:
                yield (index, field), mode, adapter


def _operation(entry: Entry, schemas: dict[str, Json], definitions: Json) -> Json:
    route, path = entry.route, entry.compiled.path_format
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in entry.compiled.param_convertors
    ]
    if "query" in schemas:
        query = definitions[schemas["query"]["$ref"].removeprefix(_SCHEMAS)]
        required = query.get("required", ())
        parameters += [
            {"name": name, "in": "query", "required": name in required, "schema": schema}
            for name, schema in query.get("properties", {}).items()
        ]
    content = _json(schemas["response"]) if "response" in schemas else {}
    if "events" in schemas:
        content["text/event-stream"] = {"schema": schemas["events"]}
    if route.response is str:
        content = {"text/plain": {"schema": schemas["response"]}}
    error = _SCHEMAS + ("OpenAiError" if has_openai_errors(path) else "Error")
    operation: Json = {
        "summary": route.summary or _first_docstring_line(route) or f"{entry.method} {path}",
        "parameters": parameters,
        "responses": {
            "2XX": {"description": "Success", **({"content": content} if content else {})},
            "default": {"description": "An error", "content": _json({"$ref": error})},
        },
    }
    if "body" in schemas:
        operation["requestBody"] = {"required": True, "content": _json(schemas["body"])}
    elif entry.method in ("POST", "PUT", "PATCH"):
        operation["requestBody"] = {"content": _json({})}
    if route.public and not entry.needs_token(path):
        operation["security"] = []
    return operation


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _first_docstring_line(route: Route) -> str:
    # The docstring of a partial would describe ``partial`` itself.
    text = inspect.getdoc(route.handle) if inspect.isroutine(route.handle) else None
    return (text or "").partition("\n")[0]
