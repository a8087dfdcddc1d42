"""Lists everything that a plugin, a config file, a script or a client can depend on.

Each line is one thing, then ``::`` and its traits if it has any:

    python core.Address(chat) :: keyword optional position=1

Later code may add lines and traits, and may lose none. To list a release whose checkout is in
$RELEASE, with its test extra installed in its .venv:

    $RELEASE/.venv/bin/python tests/released/interface.py > tests/released/VERSION/interface.txt
"""

import ast
import inspect
import json
import re
import tempfile
import textwrap
import typing
from contextlib import closing
from importlib import import_module
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

import click
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from grpc_tools import protoc
from pydantic import BaseModel
from websockets.sync.client import connect

from pi_gateway.core import hookspecs
from pi_gateway.gateway.testing import Gateway, ScriptedModel

EVERYTHING_ON = {
    "cron": {},
    "heartbeat": {},
    "hooks": {"enabled": True},
    "roles": {"workspaceDirs": {"writer": "writer"}},
    "plugins": {"config": {"concise-mode": {"enabled": True}}},
}

_TESTING = ("clock", "conformance", "fixtures", "harness", "stand_in")
_SPECIAL_METHODS = {"__add__", "__call__", "__enter__", "__exit__", "__str__"}


def line(thing, *traits):
    traits = sorted({trait for trait in traits if trait})
    return f"{thing} :: {' '.join(traits)}" if traits else thing


def facts(lines):
    """Each thing, and each of its traits apart, so that two listings compare as sets."""
    found = set()
    for each in lines:
        thing, _, traits = each.partition(" :: ")
        found |= {thing, *(f"{thing} :: {trait}" for trait in traits.split())}
    return found


def python_names(*, with_imports=True):
    """A name that a module imports still works there, but no release has promised it."""
    for path in ("core", "gateway.testing", *(f"gateway.testing.{each}" for each in _TESTING)):
        module = import_module(f"pi_gateway.{path}")
        names = getattr(module, "__all__", None)
        for name in names or (vars(module) if with_imports else _defined_in(module)):
            if not name.startswith("_"):
                yield from _value(f"python {path}.{name}", getattr(module, name))


def _defined_in(module):
    for node in ast.parse(inspect.getsource(module)).body:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                if not isinstance(getattr(module, name), typing.TypeVar):
                    yield name


def _value(thing, value):
    if typing.get_origin(value) is typing.Literal:
        yield line(thing, *(f"value={each}" for each in typing.get_args(value)))
    elif isinstance(value, str):
        yield line(thing, f"value={value}")
    elif inspect.isfunction(value) or inspect.ismethod(value):
        yield line(thing, "async" if inspect.iscoroutinefunction(value) else "sync")
        if not value.__name__.startswith("test_"):  # Only pytest calls those.
            yield from _parameters(thing, value)
    else:
        yield thing
        if inspect.isclass(value) and not typing.get_origin(value):
            yield from _class(thing, value)


def _parameters(thing, function):
    parameters = inspect.signature(function).parameters.values()
    for position, each in enumerate(each for each in parameters if each.name != "self"):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{thing}({'*' if each.kind == each.VAR_POSITIONAL else '**'})"
        else:
            yield line(
                f"{thing}({each.name})",
                each.kind != each.POSITIONAL_ONLY and "keyword",
                each.kind != each.KEYWORD_ONLY and f"position={position}",
                each.default is not each.empty and "optional",
            )


def _class(thing, kind):
    ours = [each for each in kind.__mro__ if each.__module__.startswith("pi_gateway.")]
    if issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            yield line(f"{thing}({name})", "keyword", not field.is_required() and "optional")
    elif typing.Protocol not in kind.__bases__ and any("__init__" in vars(each) for each in ours):
        yield from _parameters(thing, kind.__init__)
    for name in {name for each in ours for name in _members(each)} - {"model_config"}:
        if not name.startswith("_") or name in _SPECIAL_METHODS:
            member = getattr(kind, name, None)
            is_method = inspect.isfunction(member) or inspect.ismethod(member)
            yield from _value(f"{thing}.{name}", member if is_method else None)


def _members(kind):
    """Those in the class's body, and the attributes that its methods give to ``self``."""
    yield from vars(kind)
    yield from inspect.get_annotations(kind)
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(kind)))):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def hooks():
    """A hook's arguments are passed by name, so their order is free."""
    for name, spec in vars(hookspecs).items():
        if hasattr(spec, "pi_gateway_spec"):
            yield f"hook {name}"
            yield from (f"hook {name}({each})" for each in inspect.signature(spec).parameters)


def config_keys(gateway):
    printed = gateway.cli("config", "schema")
    assert printed.returncode == 0, printed.stderr
    schema = json.loads(printed.stdout)
    yield from _keys("config ", schema, schema)


def _keys(prefix, schema, document):
    """Every path in a JSON Schema, whatever its definitions are called. ``*`` is any key."""
    for form in _forms(schema, document):
        named = form.get("properties", {})
        free = [form.get("additionalProperties"), *form.get("patternProperties", {}).values()]
        for key, inner in [*named.items(), *(("*", each) for each in (*free, form.get("items")))]:
            if isinstance(inner, dict):
                values = [
                    value
                    for each in _forms(inner, document)
                    for value in each.get("enum", [each["const"]] if "const" in each else [])
                ]
                yield line(
                    prefix + key,
                    key in named and key not in form.get("required", ()) and "optional",
                    *(f"value={value}" for value in values),
                )
                yield from _keys(f"{prefix}{key}.", inner, document)


def _forms(schema, document):
    yield schema
    if "$ref" in schema:
        target = document
        for part in schema["$ref"].split("/")[1:]:
            target = target[part]
        yield from _forms(target, document)
    for word in ("anyOf", "oneOf", "allOf"):
        for each in schema.get(word, ()):
            yield from _forms(each, document)


def command_line():
    scripts = distribution("pi-gateway").entry_points.select(group="console_scripts")
    yield from (f"cli {name}" for name in scripts.names)
    yield from _command("cli pi-gateway", scripts["pi-gateway"].load())


def _command(thing, command, parent=None):
    context = click.Context(command, parent, **command.context_settings)
    yield thing
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for each in command.get_params(context):
        is_argument = each in arguments
        names = [f"<{arguments.index(each)}>"] if is_argument else each.opts + each.secondary_opts
        takes_value = not is_argument and not (each.is_flag or each.count)
        for name in names:
            yield line(
                f"{thing} {name}",
                not each.required and "optional",
                takes_value and "takes-value",
                (each.multiple or each.nargs == -1) and "repeats",
                *(f"value={value}" for value in getattr(each.type, "choices", ())),
            )
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _command(f"{thing} {name}", command.get_command(context, name), context)


def chat_commands(gateway):
    listed = re.findall(r"^- (/[\w-]+)", gateway.chat("/help")["reply"], re.MULTILINE)
    yield from (f"chat {name}" for name in listed)


def routes(gateway):
    document = gateway.http.get("/openapi.json").raise_for_status().json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            # A client never sees what a blank in the path is called.
            thing = f"http {method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            yield thing
            for each in operation.get("parameters", ()):
                if each["in"] == "query":
                    yield f"{thing} ?{each['name']}"
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            yield from _keys(f"{thing} body.", body.get("schema", {}), document)


def socket_methods(gateway):
    """The refusal of an unknown method names the known ones."""
    url = str(gateway.http.base_url.copy_with(scheme="ws"))
    token = {"Authorization": gateway.http.headers["Authorization"]}
    with connect(url, additional_headers=token, proxy=None) as socket:
        socket.send(json.dumps({"type": "req", "id": 1, "method": "unheard-of"}))
        while (frame := json.loads(socket.recv(30)))["type"] != "res":
            pass
    yield from (f"websocket {name}" for name in frame["error"].rpartition(": ")[2].split(", "))


def grpc_schema():
    with tempfile.TemporaryDirectory() as folder:
        compiled, source = Path(folder, "descriptors"), files("pi_gateway.plugins.grpc")
        assert protoc.main(["protoc", f"-I{source}", f"-o{compiled}", "gateway.proto"]) == 0
        (file,) = FileDescriptorSet.FromString(compiled.read_bytes()).file
    for service in file.service:
        for method in service.method:
            yield line(
                f"grpc {file.package}.{service.name}/{method.name}",
                f"takes={'stream' if method.client_streaming else 'one'}{method.input_type}",
                f"gives={'stream' if method.server_streaming else 'one'}{method.output_type}",
            )
    yield from _grpc_types(f"grpc {file.package}", file.message_type, file.enum_type)


def _grpc_types(scope, messages, enums):
    for enum in enums:
        for value in enum.value:
            yield line(f"{scope}.{enum.name}.{value.name}", f"number={value.number}")
    for message in messages:
        yield (thing := f"{scope}.{message.name}")
        for field in message.field:
            yield line(
                f"{thing}.{field.name}",
                f"number={field.number}",
                f"type={field.type_name or FieldDescriptorProto.Type.Name(field.type)}",
                FieldDescriptorProto.Label.Name(field.label),
            )
        yield from _grpc_types(thing, message.nested_type, message.enum_type)


def main():
    lines = {*python_names(with_imports=False), *hooks(), *command_line(), *grpc_schema()}
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Gateway(Path(folder), model)) as gateway,
    ):
        gateway.start(EVERYTHING_ON)
        for listing in (config_keys, chat_commands, routes, socket_methods):
            lines.update(listing(gateway))
    print(*sorted(lines), sep="\n")


if __name__ == "__main__":
    main()
