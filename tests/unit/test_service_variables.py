"""The shell's variables that a service takes along."""

import json
import os
import re
from pathlib import Path

import pytest
from support import write

from pi_gateway.core.config.schema import AgentSettings
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.operations.service import service_for
from pi_gateway.gateway.pi.install import private_pi
from pi_gateway.gateway.pi.variables import for_sandbox

NAME = r'"([A-Z]+_[A-Z_]+)"'


@pytest.fixture
def pis_source():
    path = Path("node_modules/@earendil-works/pi-ai/dist/env-api-keys.js")
    return (private_pi() / path).read_text()


def taken_along(folder, monkeypatch, names, **agent):
    monkeypatch.setattr(os, "environ", dict.fromkeys(names, "made-up") | {"HOME": str(folder)})
    home = Home(folder / "state")
    config = ConfigFile(write(folder / "c.jsonc", json.dumps({"agent": agent})), home).load()
    return set(service_for(config, home, None, []).environment) - {"PI_GATEWAY_HOME"}


def test_service_gets_every_providers_variables_and_the_proxies(tmp_path, monkeypatch, pis_source):
    names = set(re.findall(NAME, pis_source))
    assert {"ANTHROPIC_AUTH_TOKEN", "AWS_PROFILE", "HF_TOKEN"} < names
    names |= {"AWS_REGION", "AZURE_OPENAI_BASE_URL", "CLOUDFLARE_ACCOUNT_ID", "LLAMA_BASE_URL"}
    names |= {"https_proxy", "HTTP_PROXY", "ALL_PROXY", "no_proxy"}
    assert taken_along(tmp_path, monkeypatch, {*names, "DATABASE_URL"}) == names


@pytest.mark.parametrize("folder", [".pi/agent", "elsewhere"])
def test_service_gets_what_pis_settings_and_the_sandbox_name(tmp_path, monkeypatch, folder):
    write(tmp_path / folder / "models.json", {"providers": {"p": {"apiKey": "$A"}}})
    write(tmp_path / folder / "auth.json", {"p": {"type": "api_key", "key": "${B}"}})
    write(tmp_path / folder / "mcp.json", {"mcpServers": {"s": {"headers": {"K": "Bearer ${C}"}}}})
    agent = {"runtime": {"agentDir": folder}} if folder == "elsewhere" else {}
    sandbox = {"mode": "all", "env": ["D"]}
    assert taken_along(tmp_path, monkeypatch, "ABCDE", sandbox=sandbox, **agent) == set("ABCD")


def test_sandbox_gets_the_keys_of_whichever_provider_pi_has(tmp_path, pis_source):
    listed = re.findall(r'^ +"?([a-z-]+)"?: (\[?"[A-Z].*),$', pis_source, re.MULTILINE)
    assert len(listed) > 30
    for provider, names in listed:
        keys = dict.fromkeys(re.findall(NAME, names), "made-up")
        keys["PI_CODING_AGENT_DIR"] = str(tmp_path)
        assert for_sandbox(AgentSettings(model=f"{provider}/m"), keys) == keys
