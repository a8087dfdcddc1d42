"""A session in a shared host sends the model exactly what a pi process of its own would."""

import json
import re

import anyio
import pytest
from agents import PIXEL, Agent, only, read, run, snapshot_of, when
from support import bash, mcp_server, send, write

from pi_gateway.core import Image, Prompt, wire
from pi_gateway.gateway.demo import scripted_model
from pi_gateway.gateway.pi.host import PiHost
from pi_gateway.gateway.pi.interface import CompletionCall, ExtensionDialog, ToolAnswer, ToolGate
from pi_gateway.gateway.testing import Call, Fail, Say

pytestmark = pytest.mark.anyio

IDS_AND_TIMES = re.compile(
    r"call_[0-9a-f]{12}|[0-9a-f]{8}-[0-9a-f-]{27}|\d+(\.\d+)? ?(s|ms|seconds)\b"
)
OWN_MODEL = {"localModel": None}


class Comparison:
    """Plays one scenario in both kinds of host, in the same folders."""

    def __init__(self, folder, model, pi, headers):
        self.folder, self.model, self.pi, self.headers = folder, model, pi, headers
        self.settings = folder / ".pi/agent"
        self.workspace = folder / "project"

    def add_settings(self, **more):
        write(self.settings / "settings.json", {"retry": {"baseDelayMs": 20}, **more})

    async def of(self, scenario, **agent):
        """Return the requests to the model, which have been the same in both."""
        agent = {"workspace": str(self.workspace), **agent}
        snapshot = snapshot_of(self.folder, self.model, self.pi, agent)
        alone, shared = [await self._play(scenario, snapshot, how) for how in ("process", "shared")]
        assert shared == alone and shared
        return list(self.model.requests)

    async def _play(self, scenario, snapshot, isolation):
        self.model.requests.clear()
        self.headers.clear()
        async with anyio.create_task_group() as tasks:
            agent = Agent(PiHost(tasks), snapshot, self.folder, isolation=isolation)
            await scenario(agent)
            assert agent.host.describe()["isolation"] == isolation
            tasks.cancel_scope.cancel()
        for history in self.folder.glob("*.jsonl"):
            history.unlink()
        sent = zip(self.headers, self.model.requests, strict=True)
        return [IDS_AND_TIMES.sub("*", json.dumps([head, each.body])) for head, each in sent]


@pytest.fixture
def compare(tmp_path, model, pi_command, monkeypatch):
    headers, serve = [], scripted_model._Handler.do_POST

    def note_headers(handler):
        headers.append({k.lower(): v for k, v in handler.headers.items() if k != "content-length"})
        serve(handler)

    monkeypatch.setattr(scripted_model._Handler, "do_POST", note_headers)
    return Comparison(tmp_path, model, pi_command, headers)


def skill(folder, name):
    text = f"---\nname: {name}\ndescription: About {name}.\n---\nThe steps of {name}."
    return write(folder / name / "SKILL.md", text)


async def test_settings_logins_skills_templates_context_files_and_tool_lists(compare, model):
    settings, folder = compare.settings, compare.folder
    skill(settings / "skills", "gardening")
    write(settings / "prompts/greet.md", "Say hello to $1.")
    write(settings / "AGENTS.md", "Global rules.")
    write(settings / "SYSTEM.md", "A system prompt of my own.")
    write(compare.workspace / "AGENTS.md", "Project rules.")
    write(settings / "auth.json", {"own": {"type": "api_key", "key": "stored-key"}})

    async def scenario(agent):
        compare.add_settings(enabledModels=["own/deep:high"])
        for text in ("/greet Ada", "/skill:gardening now", "/extra", "/skill:cooking"):
            await agent.chat(text)
        await agent.chat("low", thinking="low")
        await agent.host.forget(agent.history().path)
        await agent.chat("reopened")
        prompt = Prompt(system="Be exact.", text="hi")
        await agent.host.complete(agent.completion_launch, CompletionCall(prompt), 60)

    requests = await compare.of(
        scenario,
        **OWN_MODEL,
        skills=[str(skill(folder / "more", "cooking"))],
        promptTemplates=[str(write(folder / "extra.md", "An extra template."))],
        tools={"allow": ["read", "grep", "bash"], "deny": ["bash"]},
    )
    first, said = requests[0], " ".join(requests[3].texts("user"))
    for text in ("of my own", "Global rules", "Project rules", "About gardening", "[NO_REPLY]"):
        assert text in first.system
    for text in ("Say hello to Ada", "steps of gardening", "An extra template", "steps of cooking"):
        assert text in said
    assert {"read", "grep", "send_message"} <= set(first.tools) and "bash" not in first.tools
    assert [each.body["reasoning_effort"] for each in requests[3:6]] == ["high", "low", "high"]
    assert compare.headers[0]["authorization"] == "Bearer stored-key"


PROJECTS_TOOLS = ("projects_tool", "ls", "mcp__near__count")
TOOL = """export default (pi) => pi.registerTool({{
  name: "{name}", label: "", description: "A tool.", parameters: {{ type: "object" }},
  execute: async () => ({{ content: [] }}),
}});"""


async def test_project_is_trusted_only_as_in_rpc_mode(compare):
    project, trust = compare.workspace / ".pi", compare.settings / "trust.json"
    skill(project / "skills", "local")
    write(project / "extensions/tool.ts", TOOL.format(name="projects_tool"))
    write(project / "settings.json", {"defaultTools": ["read", "ls"]})
    write(project / "mcp.json", {"mcpServers": {"near": mcp_server(exposure="direct")}})
    decider = compare.settings / "extensions/decide.ts"

    async def scenario(agent):
        trust.unlink(missing_ok=True)
        decider.unlink(missing_ok=True)
        compare.add_settings()
        await agent.chat("undecided", "a")
        compare.add_settings(defaultProjectTrust="always")
        await agent.chat("trusted by default", "b")
        write(trust, {str(compare.workspace): False})
        await agent.chat("distrusted", "c")
        write(decider, 'export default (pi) => pi.on("project_trust", () => ({trusted: "yes"}))')
        await agent.chat("trusted by an extension", "d")

    signs = [
        ("About local" in each.system, *(tool in each.tools for tool in PROJECTS_TOOLS))
        for each in await compare.of(scenario)
    ]
    assert [set(each) for each in signs] == [{False}, {True}, {False}, {True}]


PROVIDER = """
import { appendFileSync } from "node:fs";
export default function (pi) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const limits = { contextWindow: 100000, maxTokens: 1000 };
  pi.registerProvider("club", {
    baseUrl: "URL",
    api: "openai-completions",
    models: [{ id: "one", name: "one", reasoning: false, input: ["text"], cost, ...limits }],
    oauth: {
      name: "Club",
      login: async () => { throw new Error("no login here"); },
      getApiKey: (login) => login.access,
      async refreshToken(login) {
        appendFileSync("renewals", login.refresh + "\\n");
        await new Promise((resolve) => setTimeout(resolve, 300));
        return { access: "renewed", refresh: "second", expires: Date.now() + 3600000 };
      },
    },
  });
  pi.on("before_provider_headers", (event) => { event.headers["x-member"] = "yes"; });
  pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + "\\nClub rules." }));
}
"""


async def test_extensions_provider_renews_its_login_once_for_all_sessions(compare, model):
    write(compare.settings / "extensions/club.ts", PROVIDER.replace("URL", model.url))
    auth, renewals = compare.settings / "auth.json", compare.workspace / "renewals"

    async def scenario(agent):
        write(auth, {"club": {"type": "oauth", "access": "old", "refresh": "first", "expires": 1}})
        write(renewals, "")
        async with anyio.create_task_group() as tasks:
            for name in "abc":
                tasks.start_soon(agent.chat, "hi", name)
        assert renewals.read_text() == "first\n"
        assert json.loads(auth.read_text())["club"]["refresh"] == "second"

    requests = await compare.of(scenario, **OWN_MODEL, model="club/one")
    assert len(requests) == 3 and requests[0].system.endswith("Club rules.")
    sent = {(each["authorization"], each["x-member"]) for each in compare.headers}
    assert sent == {("Bearer renewed", "yes")}


async def test_mcp_tools_directly_and_through_codemode(compare, model):
    servers = {"near": mcp_server(exposure="direct"), "far": mcp_server()}
    write(compare.settings / "mcp.json", {"mcpServers": servers})
    script = "return [await tools.mcp__far__count({}), await tools.mcp__far__count({})]"

    async def scenario(agent):
        session = await agent.open()
        await run(session, "/mcp")  # Or the prompt would depend on which server was quicker.
        model.expect(Call("mcp__near__count"), Call("codemode", {"code": script}), "Counted.")
        gates = only(await run(session, "count"), ToolGate)
        names = [gate.call.name for gate in gates]
        assert names == ["mcp__near__count", "codemode", "mcp__far__count", "mcp__far__count"]

    near, far = (await compare.of(scenario))[-1].results
    assert near == "call 1" and "call 2" in far


DIALOGS = """
export default function (pi) {
  pi.on("input", async (event, ctx) => {
    if (event.text !== "ask") return;
    const answers = [
      await ctx.ui.select("Which?", ["red", "blue"]),
      await ctx.ui.confirm("Sure?", "Really?"),
      await ctx.ui.input("Name?"),
      await ctx.ui.editor("Text?", "draft"),
      await ctx.ui.confirm("Cancelled?", ""),
      await ctx.ui.input("Unanswered?", "", { timeout: 200 }),
    ];
    const facts = [ctx.mode, ctx.hasUI, ctx.cwd === process.cwd(), typeof ctx.ui.theme.fg];
    return { action: "transform", text: JSON.stringify({ answers, facts }) };
  });
}
"""


async def test_dialogs_approvals_images_retries_steering_and_compaction(compare, model):
    dialogs = write(compare.folder / "dialogs.ts", DIALOGS)

    async def scenario(agent):
        session = await agent.open()
        answers = iter(["blue", True, "Ada", "edited", None, ...])
        await run(session, "ask", when(ExtensionDialog, lambda _: next(answers)))
        model.expect(bash("echo no"), "Refused.")
        await run(session, "try", when(ToolGate, lambda _: ToolAnswer(error="not approved")))
        model.expect(Fail(429), Say("Half", cut=True), send("note"), "A pixel.")
        await run(session, "look", images=[Image(PIXEL, "image/png")])
        model.expect(bash("sleep 0.3; basename $PI_SESSION_FILE"))
        await run(session, "red", when(wire.ToolStart, lambda _: session.steer("green", [])))
        await read(session)
        for word in ("alpha ", "beta "):
            model.expect("Noted.")
            await run(session, word * 20_000)
        model.expect("A summary.")
        await session.compact("Keep the names.")
        await run(session, "go on")

    requests = await compare.of(scenario, extensions=[str(dialogs)], localModel={"images": True})
    assert json.loads(requests[0].said[0]) == {
        "answers": ["blue", True, "Ada", "edited", False, None],
        "facts": ["rpc", True, True, "function"],
    }
    before_compacting = json.dumps(requests[-4].body)
    for text in ("not approved", "data:image/png", "one.jsonl", "echo: green"):
        assert text in before_compacting
    assert "A summary." in requests[-1].texts("user")[0]


async def test_users_appended_prompt_comes_before_ours_and_a_trusted_projects_wins(compare, model):
    write(compare.settings / "APPEND_SYSTEM.md", "Answer like a pirate.")
    write(compare.workspace / ".pi/APPEND_SYSTEM.md", "Answer like a poet.")

    async def scenario(agent):
        compare.add_settings()
        model.expect(bash("true"), "Aye.")
        await agent.chat("one", "a")
        await agent.chat("two", "a")
        compare.add_settings(defaultProjectTrust="always")
        await agent.chat("three", "b")

    *untrusted, trusted = (each.system for each in await compare.of(scenario))
    assert len(untrusted) == 3 and len(set(untrusted)) == 1 and "poet" not in untrusted[0]
    assert "like a pirate.\n\n## Gateway" in untrusted[0]
    assert "like a poet.\n\n## Gateway" in trusted and "pirate" not in trusted
