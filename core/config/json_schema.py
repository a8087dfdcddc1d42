"""The config file's JSON Schema, for editors."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from ..plugin import Plugin
from .schema import GatewayConfig


def json_schema(plugins: Iterable[Plugin[Any]]) -> dict[str, Any]:
    """Return the JSON Schema of the whole config file, with these plugins' blocks."""
    plugins = list(plugins)
    models: list[type[BaseModel]] = [GatewayConfig, *(plugin.settings for plugin in plugins)]
    references, definitions = models_json_schema([(model, "validation") for model in models])
    schema: dict[str, Any] = definitions["$defs"].pop(GatewayConfig.__name__)
    schema["properties"]["$schema"] = {"type": "string"}
    for plugin in plugins:
        holder = schema
        for part in plugin.key[:-1]:
            blank = {"type": "object", "properties": {}, "additionalProperties": False}
            holder = holder["properties"].setdefault(part, blank)
            if "$ref" in holder:
                holder = definitions["$defs"][holder["$ref"].rpartition("/")[2]]
        holder["properties"][plugin.key[-1]] = references[plugin.settings, "validation"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, **definitions}
