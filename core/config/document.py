"""A parsed config file on its way to typed settings, collecting problems as it goes."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .jsonc import Source, nearest, parse
from .problems import KeyPath, Problem, did_you_mean, dotted

Model = TypeVar("Model", bound=BaseModel)

MAX_PROBLEMS = 50
MAX_WARNINGS = 500

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_EXPECTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "path_type": "a path in quotes",
    "list_type": "a list in [ ]",
    "dict_type": "an object in { }",
    "model_type": "an object in { }",
}


class Document:
    """A parsed config file with its variables expanded, and the problems found in it so far.

    ``data`` changes as keys are taken or moved, but a problem always points to where the key is
    written. Messages name keys and never repeat values, since any value may be a secret.
    """

    def __init__(self, source: Source, environ: Mapping[str, str]) -> None:
        self.source = source
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.is_legacy = False
        """Whether the file has a key that only the TypeScript gateway had."""
        self._root = parse(source)
        self._environ = environ
        self._from_variables: set[KeyPath] = set()
        self._unset: dict[KeyPath, str] = {}
        self._written_at: dict[KeyPath, KeyPath] = {}
        self.data: dict[str, Any] = self._expand(self._root.value, ())
        self.as_written = deepcopy(self.data)

    def locate(self, path: KeyPath, message: str, *, at_key: bool = False) -> Problem:
        """Return a problem placed at a key's value, or at the nearest key that is in the file."""
        for new, old in self._written_at.items():
            path = _rebased(path, new, old)
        node, missing = nearest(self._root, path)
        offset = node.key_start if at_key or missing or node.children else node.start
        return self.source.problem(offset, f"{dotted(path)}: {message}")

    def error(self, path: KeyPath, message: str, *, at_key: bool = False) -> None:
        if len(self.errors) < MAX_PROBLEMS:
            self.errors.append(self.locate(path, message, at_key=at_key))

    def warn(self, path: KeyPath, message: str) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(self.locate(path, message, at_key=True))

    def unknown(self, path: KeyPath, known: Iterable[str]) -> None:
        """Record an error for an unknown key, suggesting the closest of the ``known`` ones."""
        if len(self.errors) < MAX_PROBLEMS:
            self.error(path, "unknown key" + did_you_mean(str(path[-1]), known), at_key=True)

    def get(self, path: KeyPath) -> Any:
        value: Any = self.data
        for part in path:
            if isinstance(value, list) and isinstance(part, int):
                value = value[part]
            else:
                value = value.get(part) if isinstance(value, dict) else None
        return value

    def take(self, path: KeyPath, default: Any = None) -> Any:
        """Remove and return a value, so that validating its parent does not find it unknown."""
        parent = self.get(path[:-1])
        return parent.pop(path[-1], default) if isinstance(parent, dict) else default

    def move(self, old: KeyPath, new: KeyPath) -> None:
        """Read a value as if it stood elsewhere. Problems still point to where it is written."""
        holder = self.data
        for part in new[:-1]:
            holder = holder.setdefault(str(part), {})
        holder[str(new[-1])] = self.take(old)
        self._written_at[new] = old
        self._from_variables = {_rebased(path, old, new) for path in self._from_variables}
        self._unset = {_rebased(path, old, new): name for path, name in self._unset.items()}

    def find(self, pattern: KeyPath) -> list[KeyPath]:
        """Return the paths that match a pattern, in which ``*`` stands for any one key."""
        return list(_matches(self.data, pattern))

    def ignore(self, pattern: KeyPath, advice: str) -> None:
        """Drop the keys that match, with a warning each."""
        for path in self.find(pattern):
            self.warn(path, f"has no effect; {advice}")
            self.take(path)

    def validate(
        self, model: type[Model], data: Any, at: KeyPath, siblings: Iterable[str] = ()
    ) -> Model | None:
        """Return typed settings for the block at ``at``, or record its problems and return None."""
        unset = [path for path in self._unset if path[: len(at)] == at and _has(data, path, at)]
        for path in unset:
            self.error(path, f"the environment variable {self._unset[path]} is not set")
        settings, faults = self._attempt(model, data)
        if self._retype_variables(data, at, faults):
            settings, faults = self._attempt(model, data)
        for fault in faults:
            path = at + fault["loc"]
            if fault["type"] == "extra_forbidden":
                self.unknown(path, [*_keys_at(model, fault["loc"][:-1]), *siblings])
            elif path not in unset:
                self.error(path, _explain(fault))
        return None if unset else settings

    def _attempt(self, model: type[Model], data: Any) -> tuple[Model | None, list[ErrorDetails]]:
        context = {"folder": Path(self.source.name).parent}
        try:
            return model.model_validate_json(json.dumps(data), strict=True, context=context), []
        except ValidationError as error:
            return None, [_as_written(fault, data) for fault in error.errors()]

    def _retype_variables(self, data: Any, at: KeyPath, faults: list[ErrorDetails]) -> bool:
        """Parse a variable's text where a number or a boolean is due. Return whether any was."""
        retyped = False
        for fault in faults:
            if at + fault["loc"] in self._from_variables and fault["type"].endswith("_type"):
                *parents, last = fault["loc"]
                holder = data
                for part in parents:
                    holder = holder[part]
                with suppress(ValueError, AttributeError):
                    holder[last] = json.loads(holder[last].lower())
                    retyped = True
        return retyped

    def _expand(self, value: Any, path: KeyPath) -> Any:
        if isinstance(value, dict):
            return {key: self._expand(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expand(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, str):
            return _VARIABLE.sub(lambda match: self._variable(match, path), value)
        return value

    def _variable(self, match: re.Match[str], path: KeyPath) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        self._from_variables.add(path)
        if name not in self._environ:
            self._unset[path] = name
        return self._environ.get(name, "")


def _rebased(path: KeyPath, old: KeyPath, new: KeyPath) -> KeyPath:
    return (*new, *path[len(old) :]) if path[: len(old)] == old else path


def _has(data: Any, path: KeyPath, at: KeyPath) -> bool:
    try:
        for part in path[len(at) :]:
            data = data[part]
    except (LookupError, TypeError):
        return False
    return True


def _as_written(fault: ErrorDetails, data: Any) -> ErrorDetails:
    """Return a fault without the path steps that pydantic adds, such as a union's branch."""
    path: list[str | int] = []
    for part in fault["loc"]:
        if not isinstance(data, str) and _has(data, (part,), ()):
            path.append(part)
            data = data[part]
    if fault["type"] == "missing":
        path.append(fault["loc"][-1])
    return {**fault, "loc": tuple(path)}


def _matches(data: Any, pattern: KeyPath) -> Iterator[KeyPath]:
    if not pattern:
        yield ()
    elif isinstance(data, dict):
        for key in data if pattern[0] == "*" else data.keys() & {pattern[0]}:
            yield from ((key, *rest) for rest in _matches(data[key], pattern[1:]))
    elif isinstance(data, list) and pattern[0] == "*":
        for index, item in enumerate(data):
            yield from ((index, *rest) for rest in _matches(item, pattern[1:]))


def _keys_at(kind: Any, path: KeyPath) -> list[str]:
    """Return the keys that the model at ``path`` accepts."""
    if get_origin(kind) in (list, dict):
        return _keys_at(get_args(kind)[-1], path[1:])
    if get_origin(kind) is not None:
        return [key for option in get_args(kind) for key in _keys_at(option, path)]
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return []
    fields = {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return _keys_at(fields.get(str(path[0])), path[1:]) if path else list(fields)


def _explain(fault: ErrorDetails) -> str:
    if fault["type"] in _EXPECTED:
        return f"expected {_EXPECTED[fault['type']]}"
    if fault["type"] == "missing":
        return "this key is required"
    return fault["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
