"""The route table: the gateway's routes and the plugins', in the order in which they are tried."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import BaseModel
from starlette import routing
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.responses import PlainTextResponse, Response

from ...core import Plugin, Route
from ..config.snapshot import ConfigSnapshot
from ..plugin_host.discovery import is_built_in, is_protected
from .bodies import parse_json, validate
from .encoding import json_response
from .first_routes import is_first_route
from .sse import EventStream, data_lines

WEBSOCKET = "WEBSOCKET"

_PARAMETER = re.compile(r"\{\w+(?::(\w+))?\}")
# For each kind of path parameter, a value that only an equally wide parameter will match.
_SAMPLES = {
    "int": "9081726354",
    "float": "90817.26354",
    "uuid": "90817263-5490-8172-6354-908172635490",
    "path": "\0/" * 20,
    "text": "\0/" * 20,
}


class _AnyText(PathConvertor):
    """The path parameter ``{name:text}``. Keys and ids may hold slashes and even line breaks."""

    regex = "(?s:.+)"


register_url_convertor("text", _AnyText())


@dataclass(frozen=True)
class Entry:
    """A route in the table, with who declared it and the Starlette route that runs it."""

    route: Route
    plugin: str | None
    """None for one of the gateway's own."""
    protected: bool
    """Whether it belongs to the gateway or to a protected plugin."""
    built_in: bool
    """Whether it belongs to the gateway or to a plugin that comes with it."""
    compiled: routing.Route | routing.WebSocketRoute

    @property
    def method(self) -> str:
        return self.route.method.upper()

    @property
    def owner(self) -> str:
        return f"the plugin {self.plugin}" if self.plugin else "the gateway"

    def needs_token(self, path: str) -> bool:
        """Return whether a request for ``path`` that this route serves needs the token."""
        if path.startswith("/api/") and not self.protected:
            return True
        return not (self.route.public or self.route.check_access)


def build_table(own: Sequence[Route], config: ConfigSnapshot) -> tuple[list[Entry], list[str]]:
    """Return the routes in the order of precedence, and a sentence on each that cannot be served.

    The gateway's own routes come first, then the protected plugins', then the others in the order
    of discovery. Built-in routes that 0.1.0 did not have come last, so that a user's plugin keeps
    every request that it has been serving. So does the WebSocket that answers on every path.
    """
    declared = [Entry(route, None, True, True, _compile(route)) for route in own]
    invalid = []
    for route, id, plugin in _plugin_routes(config):
        try:
            compiled = _compile(route)
        except Exception as error:
            invalid.append(f"{_named(route)} of the plugin {id} is not valid: {error}.")
        else:
            declared.append(Entry(route, id, is_protected(plugin), is_built_in(plugin), compiled))
    first = [e for e in declared if e.built_in and is_first_route(e.method, e.route.path)]
    entries = sorted(declared, key=partial(_precedence, first))
    hidden = [
        f"{_named(entry.route)} of {entry.owner} is never served, "
        f"because {winner.owner} has {winner.route.path}."
        for index, entry in enumerate(entries)
        if (winner := next((each for each in entries[:index] if _hides(each, entry)), None))
    ]
    return entries, [*hidden, *invalid]


def _named(route: Route) -> str:
    return f"The route {route.method} {route.path}"


def _plugin_routes(config: ConfigSnapshot) -> Iterator[tuple[Route, str, Plugin[Any]]]:
    for plugin in config.plugins:
        id = plugin.implementer.id
        yield from ((route, id, config.config.plugins[id]) for route in plugin.routes)


def _precedence(first: Sequence[Entry], entry: Entry) -> tuple[bool, bool, bool]:
    # A new route that only takes some requests from one of the first has to stay in front of that.
    is_later = entry.built_in and not any(_hides(each, entry) for each in first)
    return is_later, is_later and entry.method == WEBSOCKET and entry.protected, not entry.protected


def _hides(earlier: Entry, later: Entry) -> bool:
    """Return whether ``earlier`` matches every request that ``later`` does."""
    if earlier.method != later.method and (earlier.method, later.method) != ("GET", "HEAD"):
        return False
    sample = _PARAMETER.sub(lambda found: _SAMPLES.get(found[1], "\0"), later.route.path)
    return bool(earlier.compiled.path_regex.match(sample))


def _compile(route: Route) -> routing.Route | routing.WebSocketRoute:
    is_plain = not (
        route.check_access or route.body or route.query or route.response or route.events
    )
    endpoint = route.handle if is_plain else partial(_call, route)
    if route.method.upper() == WEBSOCKET:
        return routing.WebSocketRoute(route.path, endpoint)
    return routing.Route(route.path, endpoint, methods=[route.method])


async def _call(route: Route, request: Any) -> Response:
    """Check access, validate the request, run the handler, and make a response of its result."""
    if route.check_access:
        await route.check_access(request)
    arguments = {}
    if route.query:
        arguments["query"] = validate(route.query, dict(request.query_params))
    if route.body:
        arguments["body"] = validate(route.body, parse_json(await request.body()))
    result = await route.handle(request, **arguments)
    if isinstance(result, Response):
        return result
    if isinstance(result, AsyncIterator):
        return EventStream(
            text async for event in result async for text in data_lines([_as_json(event)])
        )
    if route.response is str:
        return PlainTextResponse(result)
    return await json_response(_as_json(result))


def _as_json(value: object) -> object:
    return value.model_dump(mode="json", by_alias=True) if isinstance(value, BaseModel) else value
