import ast
from importlib.util import resolve_name

import pytest
from support import ROOT

from pi_gateway.core import hookspecs

IO_MODULES = {"anyio", "asyncio", "os", "socket", "sqlite3", "subprocess", "httpx2", "shutil"}
HOOKS = [name for name, spec in vars(hookspecs).items() if hasattr(spec, "pi_gateway_spec")]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        package = ".".join(["pi_gateway", *parts[:-1]])
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((parts, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield parts, resolve_name("." * node.level + (node.module or ""), package)


def test_core_does_no_io_and_imports_neither_of_the_others():
    for parts, module in imports("core"):
        assert module.split(".")[0] not in IO_MODULES, parts
        assert not module.startswith(("pi_gateway.gateway", "pi_gateway.plugins")), parts


def test_plugins_use_only_the_public_api_and_their_own_modules():
    for parts, module in imports("plugins"):
        own = f"{module}.".startswith(f"pi_gateway.plugins.{parts[1]}.")
        assert own or module == "pi_gateway.core" or not module.startswith("pi_gateway"), parts


def test_gateway_imports_no_plugin():
    assert not [each for each in imports("gateway") if each[1].startswith("pi_gateway.plugins")]


@pytest.mark.parametrize("hook", HOOKS)
def test_hook_is_documented(hook):
    assert f"`{hook}(" in (ROOT / "docs/plugins.md").read_text()


@pytest.mark.parametrize("folder", ["core", "gateway"])
def test_every_public_class_says_what_it_is(folder):
    undocumented = [
        f"{path.relative_to(ROOT)}: {node.name}"
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and not ast.get_docstring(node)
    ]
    assert not undocumented
