"""A sandboxed pi's logins, against a server that accepts each refresh token once."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from oauth_server import OAuthServer
from support import bash, write

from pi_gateway.gateway.testing import Call, eventually

pytestmark = pytest.mark.skipif(
    not shutil.which("bwrap") and "CI" not in os.environ, reason="bubblewrap is not installed"
)


@pytest.fixture
def oauth(gateway, model):
    with OAuthServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings = gateway.folder / ".pi/agent"
        write(settings / "extensions/club.js", server.provider(model))
        write(settings / "auth.json", server.provider_login())
        write(settings / "mcp.json", server.mcp_config())
        write(settings / "mcp-auth.json", server.mcp_login())
        gateway.configure({"agent": {"localModel": None, "model": "club/one"}})
        yield server
        server.shutdown()


def test_each_refresh_token_is_spent_once_outside_and_its_successor_saved(gateway, model, oauth):
    auth = gateway.folder / ".pi/agent/auth.json"
    gateway.start({"agent": {"sandbox": {"mode": "all"}}})
    with ThreadPoolExecutor() as threads:
        answers = threads.map(lambda name: gateway.chat("hi", name)["reply"], "ab")
        assert list(answers) == ["echo: hi"] * 2
    eventually(lambda: oauth.listings >= 2)
    assert sorted(oauth.spent) == ["club-refresh-0", "mcp-refresh-0"]

    def expire_both(request):
        if len(request.results) == 2:
            return "Done."
        write(auth, oauth.provider_login())
        oauth.revoked.add("mcp-access-1")
        return Call("mcp__my_docs__token")

    model.expect(bash("cat ~/.pi/agent/*auth.json | tr -s ' '"))
    model.script = expire_both
    assert gateway.chat("a long turn", "a")["reply"] == "Done."
    seen, token = model.requests[-1].results
    assert "club-access-1" in seen and "-refresh-" not in seen and token == "mcp-access-2"
    assert oauth.spent[2:] == ["mcp-refresh-1", "club-refresh-1"]
    assert json.loads(auth.read_text())["club"]["refresh"] == "club-refresh-2"
    assert "mcp-refresh-2" in auth.with_name("mcp-auth.json").read_text()
    assert "-refresh-" not in gateway.log and "-access-" not in gateway.log


def test_wrapper_that_shows_the_real_files_spends_no_token_either(gateway, oauth):
    settings = gateway.folder / ".pi/agent"
    command = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--tmpfs", str(settings)]
    for path in settings.iterdir():
        command += ["--ro-bind", str(path), str(path)]
    gateway.start({"agent": {"sandbox": {"mode": "all", "command": command}}})
    assert gateway.chat("hi")["reply"] == "echo: hi"
    eventually(lambda: oauth.listings)
    assert sorted(oauth.spent) == ["club-refresh-0", "mcp-refresh-0"]
    assert "club-refresh-1" in (settings / "auth.json").read_text()
