"""What real pi spends besides a turn's own model calls."""

import json
import time

import pytest
from support import install_extension, write

from pi_gateway.gateway.testing import Call, eventually

EXTENSION = """
const usage = (input) => ({ input, output: 0, cacheRead: 0, cacheWrite: 0, cost: { total: 0 } });
let calls = 0;
pi.on("cache_warming_decision", () => ({ action: "warm" }));
pi.on("turn_end", ({ messageEntryId: firstKeptEntryId, context }) => {
  if (!JSON.stringify(context.llmMessages.at(-2)).includes("Summarise this yourself")) return;
  return { entries: [{ type: "compaction", summary: "S", firstKeptEntryId, usage: usage(7) }] };
});
pi.registerTool({
  name: "research", label: "", description: "Ask another model.", parameters: { type: "object" },
  async execute() {
    pi.appendUsage({ kind: "subagent", provider: "p", model: "m", usage: usage(300) });
    await new Promise((resolve) => setTimeout(resolve, calls ? 0 : 700));
    return { content: [{ type: "text", text: `call ${++calls}` }], usage: usage(20) };
  },
});
"""


def spent(gateway):
    """The tokens charged to each conversation."""
    return {row["name"]: row["tokens"] for row in gateway.status()["usage"]["conversations"]}


def recorded(gateway):
    """The tokens that pi has written into the histories."""
    files = (gateway.home / "histories").glob("*.jsonl")
    entries = [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]
    usages = [each.get("message", each).get("usage") or {} for each in entries]
    return sum(usage.get(kind, 0) for usage in usages for kind in ("input", "output"))


def warmings(model):
    return sum(each.body["max_completion_tokens"] == 1 for each in list(model.requests))


@pytest.mark.parametrize("isolation", ["shared", "process"])
def test_warming_and_tools_usage_are_charged_and_obey_the_budget(gateway, model, isolation):
    # pi warms a cache ten seconds before it expires.
    listed = [
        {"id": "m", "contextWindow": 10**6, "promptCache": {"short": 10.2}},
        {"id": "full", "contextWindow": 200_000},
    ]
    own = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x", "models": listed}
    write(gateway.folder / ".pi/agent/models.json", {"providers": {"p": own}})
    early = {"p/full": {"reserveTokens": 199_999, "keepRecentTokens": 1}}
    write(gateway.folder / ".pi/agent/settings.json", {"compaction": {"modelOverrides": early}})
    install_extension(gateway, EXTENSION)
    pool = {"isolation": isolation, "min": 0}
    gateway.start({"agent": {"localModel": None, "model": "p/m", "pool": pool}})
    model.script = lambda request: (
        Call("research") if request.said[-1] == "look" and not request.results else "Found."
    )
    gateway.chat("look")
    during_the_turn = warmings(model)
    assert during_the_turn
    eventually(lambda: warmings(model) > during_the_turn + 1)

    gateway.configure({"budget": {"dailyTokens": 1}})
    time.sleep(0.3)  # For a request that was already allowed.
    before = len(model.requests)
    assert "budget is spent" in str(gateway.chat("/compact"))
    time.sleep(0.5)
    assert len(model.requests) == before
    assert spent(gateway) == {"test": recorded(gateway)}

    gateway.configure({"budget": {"dailyTokens": None}})
    gateway.chat("look")
    assert model.requests[-1].results == ["call 2"], "warming cost the session its state"
    gateway.chat("/model p/full")
    gateway.chat("pi compacts before it accepts this")
    gateway.chat("/model p/m")
    gateway.chat("Summarise this yourself")
    [history] = (gateway.home / "histories").glob("*.jsonl")
    assert history.read_text().count('"type":"compaction"') == 3
    eventually(lambda: spent(gateway) == {"test": recorded(gateway)}, 5)
