"""The channels that are newer than the first release, while nobody uses them."""

import subprocess
import sys

from support import write

from pi_gateway.gateway.plugin_host.discovery import find_plugins, is_built_in

OWN = "from pi_gateway.core import Plugin\nplugin = Plugin(create=print, {})"
LOADED = """
import pathlib, sys
from pi_gateway.gateway.plugin_host.discovery import find_plugins
find_plugins([], pathlib.Path(sys.argv[1]))
print(*sys.modules)
"""
CHANNELS = ("email", "matrix", "wechat", "wecom")
LIBRARIES = {"aiosmtplib", "cryptography", "dkim", "dns", "imapclient", "vodozemac"}


def test_users_own_plugin_keeps_its_block_or_its_id(tmp_path):
    write(tmp_path / "a.py", OWN.format('id="my-matrix", config_key="channels.matrix"'))
    write(tmp_path / "b.py", OWN.format('id="email"'))
    plugins = find_plugins([], tmp_path)
    by_key = {".".join(each.key): each for each in plugins.values()}
    assert by_key["channels.matrix"].id == "my-matrix" and "matrix" not in plugins
    assert not is_built_in(plugins["email"]) and by_key["channels.email"].id == "builtin-email"


def test_only_their_declarations_and_settings_are_imported(tmp_path):
    ran = subprocess.run([sys.executable, "-c", LOADED, tmp_path], capture_output=True, text=True)
    modules = set(ran.stdout.split())
    packages = tuple(f"pi_gateway.plugins.{name}" for name in CHANNELS)
    ours = {each for each in modules if each.startswith(packages)}
    assert ours == {*packages, *(f"{each}.settings" for each in packages)}
    assert not modules & LIBRARIES
