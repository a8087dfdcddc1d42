"""The plain path in stock Firefox, which Playwright cannot drive. This speaks WebDriver BiDi."""

import itertools
import json
import os
import shutil
import socket
import subprocess

import pytest
from websockets.sync.client import connect

from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing import Call, Say, eventually

ENTER = "\ue007"
RESTING_PLACE = """async (control) => {
  if (!control) return "null";
  const place = () => {
    const { x, y, width, height } = control.getBoundingClientRect();
    return JSON.stringify({ x: Math.round(x + width / 2), y: Math.round(y + height / 2) });
  };
  const before = place();
  await new Promise((resolve) => setTimeout(resolve, 300));
  const isReady = control.isConnected && control.ariaDisabled !== "true";
  return isReady && place() === before ? before : "null";
}"""
PREFERENCES = {
    "browser.aboutwelcome.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.push.connection.enabled": False,
    "intl.accept_languages": "en",
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.type": 1,
    "network.trr.mode": 5,
}


class Firefox:
    """One tab. ``errors`` collects what its scripts throw."""

    def __init__(self, connection):
        self._connection, self._ids, self.errors = connection, itertools.count(), []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.tab = self.call("browsingContext.getTree")["contexts"][0]["context"]

    def call(self, method, **params):
        id = next(self._ids)
        self._connection.send(json.dumps({"id": id, "method": method, "params": params}))
        while (answer := json.loads(self._connection.recv(60))).get("id") != id:
            if answer["params"].get("level") == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def evaluate(self, expression):
        options = {"target": {"context": self.tab}, "awaitPromise": True}
        return self.call("script.evaluate", expression=expression, **options)["result"].get("value")

    def shows(self, words):
        return words in self.evaluate("document.body.innerText")

    def click(self, **role_and_name):
        """Click a control once it is there, takes presses and has come to rest."""

        def resting_place():
            locator = {"type": "accessibility", "value": role_and_name}
            nodes = self.call("browsingContext.locateNodes", context=self.tab, locator=locator)
            call = {"target": {"context": self.tab}, "awaitPromise": True}
            call["arguments"] = [{"sharedId": each["sharedId"]} for each in nodes["nodes"]]
            answer = self.call("script.callFunction", functionDeclaration=RESTING_PLACE, **call)
            return json.loads(answer["result"]["value"])

        move = {"type": "pointerMove", **eventually(resting_place)}
        presses = ({"type": each, "button": 0} for each in ("pointerDown", "pointerUp"))
        self._act("pointer", [move, *presses])

    def type(self, text):
        self._act("key", [{"type": t, "value": key} for key in text for t in ("keyDown", "keyUp")])

    def _act(self, kind, actions):
        sources = [{"type": kind, "id": kind, "actions": actions}]
        self.call("input.performActions", context=self.tab, actions=sources)


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("firefox-esr is not on PATH")
    profile = tmp_path / "firefox"
    profile.mkdir()
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    # Whatever is not for loopback goes to a proxy whose port is ours, and takes no connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        preferences = PREFERENCES | {"network.proxy.socks_port": closed.getsockname()[1]}
        lines = (f'user_pref("{key}", {json.dumps(value)});' for key, value in preferences.items())
        (profile / "user.js").write_text("\n".join(lines))
        environment = {"PATH": os.environ["PATH"], "HOME": str(profile)}
        with subprocess.Popen([*command, "about:blank"], env=environment) as process:
            try:
                file = profile / "WebDriverBiDiServer.json"
                server = json.loads(eventually(lambda: file.exists() and file.read_text(), 90))
                with connect(f"ws://127.0.0.1:{server['ws_port']}/session", proxy=None) as line:
                    yield Firefox(line)
            finally:
                process.kill()


@pytest.mark.fast
def test_signing_in_streaming_and_approving_work_in_firefox(gateway, firefox, release):
    url = str(gateway.start({"agent": {"approvals": {"tools": ["bash"]}}}).http.base_url)
    firefox.open(sign_in_link(url.rstrip("/"), gateway.config["gateway"]["auth"]["token"]))
    eventually(lambda: firefox.shows("New conversation"))

    gateway.model.expect(Say("Half of it", until=release))
    firefox.click(role="textbox")
    firefox.type(f"hello{ENTER}")
    eventually(lambda: firefox.shows("Half of it"))
    release.set()

    gateway.model.expect(Call("bash", {"command": "touch made"}), r"It is made: $\frac{a}{b}$")
    firefox.type(f"make it{ENTER}")
    firefox.click(role="button", name="Yes")
    eventually(lambda: firefox.shows("It is made"))
    eventually(lambda: firefox.evaluate("document.querySelector('mfrac') !== null"))
    assert (gateway.workspace / "made").exists()
    assert not firefox.errors
