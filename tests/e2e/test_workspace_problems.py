"""What pi leaves out of a session is told in the log and by ``doctor``."""

from support import write

from pi_gateway.gateway.testing import eventually


def test_untrusted_workspace_and_broken_mcp_server_are_named(gateway):
    write(gateway.workspace / ".pi/skills/mine/SKILL.md", "---\nname: mine\ndescription: x\n---")
    broken = {"mcpServers": {"gone": {"command": "no-such-server"}}}
    write(gateway.folder / ".pi/agent/mcp.json", broken)
    gateway.start().chat("hi")
    eventually(lambda: "gone: failed" in gateway.log)
    assert gateway.log.count("the workspace is not trusted") == 1
    said = gateway.cli("doctor", "--offline").stdout
    assert f"{gateway.workspace}/.pi" in said and "/trust" in said and "gone: failed" in said
