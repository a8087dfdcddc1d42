"""Changing one value in a config file while every other character stays."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .jsonc import Node, Source, nearest, parse, skip_blank
from .problems import ConfigError, KeyPath, dotted

_PART = re.compile(r"""\.?(?:\[(\d+)\]|\[?"([^"]*)"\]?|\[?'([^']*)'\]?|([^.\[\]]+))""")


def parse_key(key: str) -> KeyPath:
    """Parse a key such as ``agent.pool.max``, ``owners[0]`` or ``a["b-c"]``. Raises ConfigError."""
    parts = list(_PART.finditer(key))
    if not parts or "".join(part[0] for part in parts) != key:
        raise ConfigError(f'"{key}" is not a key; write it like agent.pool.max')
    return tuple(int(p[1]) if p[1] else p[2] or p[3] or p[4] or "" for p in parts)


def with_value(source: Source, path: KeyPath, value: Any) -> Source:
    """Return the file with ``path`` set to ``value``, creating the objects that lead to it.

    Raises ConfigError if the path leads through anything but an object.
    """
    root = parse(source)
    if root.start == root.end:
        newline = _newline(source.text)
        opening = source.text + newline if source.text.strip() else ""
        return with_value(replace(source, text=f"{opening}{{{newline}}}{newline}"), path, value)
    node, missing = nearest(root, path)
    if not missing:
        text = source.text[: node.start] + _written(value) + source.text[node.end :]
    elif isinstance(node.value, dict) and all(isinstance(part, str) for part in missing):
        for part in reversed(missing[1:]):
            value = {part: value}
        text = _with_member(source.text, node, f"{_written(missing[0])}: {_written(value)}")
    else:
        parent = dotted(path[: -len(missing)]) or "the file"
        raise ConfigError(source.problem(node.start, f'{parent} has no "{dotted(missing)}" to set'))
    return replace(source, text=text)


def with_values(source: Source, values: Mapping[KeyPath, Any]) -> Source:
    """Return the file with several keys set. A path that ends in a number adds to that list."""
    for path, value in values.items():
        if isinstance(path[-1], int):
            source = _with_element(source, path[:-1], value)
        else:
            source = with_value(source, path, value)
    return source


def _with_element(source: Source, path: KeyPath, value: Any) -> Source:
    node, missing = nearest(parse(source), path)
    if missing or not isinstance(node.value, list):
        return with_value(source, path, [value])
    return replace(source, text=_with_member(source.text, node, _written(value)))


def _written(value: Any) -> str:
    return (
        json.dumps(value, ensure_ascii=False)
        .replace("\u2028", r"\u2028")
        .replace("\u2029", r"\u2029")
    )


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _with_member(text: str, parent: Node, member: str) -> str:
    closer = parent.end - 1
    last = next(reversed(parent.children.values()), None)
    end_of_content = len(text[:closer].rstrip())
    if "\n" in text[end_of_content:closer] or "\r" in text[end_of_content:closer]:
        indent = _indent_at(text, last.key_start) if last else _indent_at(text, closer) + "  "
        member = _newline(text) + indent + member
    elif last:
        member = " " + member
    if last and text[skip_blank(text, last.end)] == ",":
        member += ","  # This file uses trailing commas.
        last = None
    text = text[:end_of_content] + member + text[end_of_content:]
    return text[: last.end] + "," + text[last.end :] if last else text
