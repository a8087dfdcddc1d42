"""Checking payloads against discord.py's descriptions of them, in ``discord.types``.

Those modules are meant for type checkers and import each other in circles, so they are parsed and
not imported. ``discord_documented.py`` adds what they lack. A type's name includes its
module, as in "message.Message".
"""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_OURS = "documented"
_PLAIN = {"str": (str,), "int": (int,), "float": (int, float), "bool": (bool,)}


def faults(value, type_name):
    """What is wrong with a payload: unknown and missing fields, and values of the wrong type."""
    module, name = type_name.split(".")
    return _faults(value, (ast.Name(name), module), name)


def filled(type_name, /, **fields):
    """A payload with these fields, and a blank value for each other field that it must have."""
    module, name = type_name.split(".")
    return _blank((ast.Name(name), module)) | fields


@cache
def _definitions(module):
    """A module's classes, aliases and imports by name, each as a node and the module it is in."""
    vendor = Path(find_spec("discord").origin).with_name("types")
    ours = Path(__file__).with_name("discord_documented.py")
    found = {}
    for node in ast.walk(
        ast.parse((ours if module == _OURS else vendor / f"{module}.py").read_bytes())
    ):
        match node:
            case ast.ClassDef(name=name):
                found[name] = node, module
            case ast.Assign(targets=targets):
                found |= {each.id: (node.value, module) for each in targets}
            case ast.ImportFrom(module=source) if node.level or source.startswith("discord."):
                for each in node.names:
                    found[each.asname or each.name] = ast.Name(each.name), source.split(".")[-1]
    return found


def _described(annotation):
    """Follow names to what an annotation is, and return its kind and that kind's details."""
    node, module = annotation
    match node:
        case ast.Constant(value=None):
            return "Literal", [None]
        case ast.Name(id=name) if name in _PLAIN:
            return "plain", _PLAIN[name]
        case ast.Name(id=name) | ast.Constant(value=name):
            return _described(_definitions(module)[name])
        case ast.ClassDef():
            return "fields", _fields(node, module)
        case ast.BinOp(left=left, right=right):
            return "Union", [(left, module), (right, module)]
    kind, items = node.value.id.title(), getattr(node.slice, "elts", [node.slice])
    if kind == "Literal":
        return kind, list(map(ast.literal_eval, items))
    if kind == "Optional":
        kind, items = "Union", [ast.Constant(None), *items]
    return kind, [(each, module) for each in items]


@cache
def _fields(node, module):
    """A TypedDict's fields by name: whether each is required, and its annotation."""
    fields = {}
    for base in node.bases:
        if base.id != "TypedDict":
            fields |= _described((base, module))[1]
    total = all(each.value.value for each in node.keywords)
    for line in node.body:
        match line:
            case ast.AnnAssign(
                annotation=ast.Subscript(value=ast.Name(id="Required" | "NotRequired" as mark))
            ):
                fields[line.target.id] = mark == "Required", (line.annotation.slice, module)
            case ast.AnnAssign():
                fields[line.target.id] = total, (line.annotation, module)
    if addition := _definitions(_OURS).get(f"MoreOf{node.name}"):
        fields |= _fields(*addition)
    return fields


def _faults(value, annotation, path):
    match _described(annotation), value:
        case ("plain", types), _ if type(value) in types:
            return []
        case ("Literal", choices), _ if (type(value), value) in [(type(c), c) for c in choices]:
            return []
        case ("Union", choices), _:
            return min((_faults(value, each, path) for each in choices), key=len)
        case ("List", [item]), list():
            return [f for n, each in enumerate(value) for f in _faults(each, item, f"{path}[{n}]")]
        case ("Dict", [_, item]), dict():
            return [f for key in value for f in _faults(value[key], item, f"{path}.{key}")]
        case ("fields", fields), dict():
            found = [f"{path}.{key} is unknown" for key in value if key not in fields]
            for key, (is_required, field) in fields.items():
                if key in value:
                    found += _faults(value[key], field, f"{path}.{key}")
                elif is_required:
                    found.append(f"{path}.{key} is missing")
            return found
    return [f"{path} cannot be {value!r:.200}"]


def _blank(annotation):
    match _described(annotation):
        case "plain", types:
            return types[0]()
        case "Literal", choices:
            return choices[0]
        case "Union", choices:
            return _blank(choices[0])
        case "fields", fields:
            return {
                key: _blank(field) for key, (is_required, field) in fields.items() if is_required
            }
        case kind, _:
            return [] if kind == "List" else {}
