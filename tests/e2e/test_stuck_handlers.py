"""A plugin's sync commands, tools and handlers that never return."""

import pytest
from support import install_plugin

from pi_gateway.gateway.plugin_host.threads import MAX_STUCK
from pi_gateway.gateway.testing import Call, eventually

pytestmark = pytest.mark.fast

PLUGIN = """
def hang(self, turn, argument=None):
    import pathlib, time

    with open({calls!r}, "a") as calls:
        calls.write("x")
    while not pathlib.Path({calls!r} + ".release").exists():
        time.sleep(0.01)
    return "Back."

@hookimpl
async def register_commands(self):
    return [ChatCommand(name="hang", help="", run=self.hang)]

@hookimpl
async def register_tools(self):
    from pydantic import create_model

    return [AgentTool(name="hang", description="", arguments=create_model("No"), run=self.hang)]

@hookimpl
async def claim_message(self, message):
    return self.hang if message.text == "claimed" else None
"""


@pytest.mark.parametrize("text", ["/hang", "claimed", "use the tool"])
def test_it_is_set_aside_until_its_calls_return(gateway, model, text):
    calls = gateway.folder / "calls"
    calls.touch()
    install_plugin(gateway, "stuck", PLUGIN.format(calls=str(calls)))
    model.script = lambda request: str(request.results) if request.results else Call("hang", {})
    gateway.start()
    try:
        for count in range(1, MAX_STUCK + 1):
            id = gateway.submit(text)
            eventually(lambda count=count: len(calls.read_text()) == count)
            gateway.chat("/stop")
            gateway.result(id)
        assert "set aside" in gateway.chat(text)["reply"]
        assert "set aside" in str(gateway.status()) and len(calls.read_text()) == MAX_STUCK
    finally:
        calls.with_suffix(".release").touch()
    eventually(lambda: "Back." in gateway.chat(text)["reply"])
