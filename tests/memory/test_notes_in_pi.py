"""How notes reach the model, with real pi."""

import pytest
from remembering import TITLE, forget, memory, notes_in, remember, search_history
from support import install_extension

from pi_gateway.gateway.testing import Call
from pi_gateway.gateway.testing.conformance import connect

PNPM = "Uses pnpm, never npm."
TOOLS = {"remember", "forget", "search_history"}


def seen(gateway, text="hello", session="test"):
    gateway.chat(text, session)
    return gateway.model.requests[-1]


def has_once(request, text):
    return sum(text in line for line in notes_in(request)) == 1


def test_preference_survives_new_compaction_a_restart_and_a_change_of_channel(
    gateway, model, telegram
):
    connect(gateway, telegram, memory())
    model.expect(remember(PNPM))
    assert f"📝 Noted: {PNPM}" in gateway.chat("remember: pnpm, never npm")["reply"]
    system = model.requests[0].system
    assert "## Memory" in system and set(model.requests[0].tools) >= TOOLS

    gateway.chat("/new")
    first, second = seen(gateway), seen(gateway)
    assert has_once(first, PNPM) and "the agent on api" in notes_in(first)[0]
    # The earlier messages are sent as before, so the provider's cache holds.
    assert second.body["messages"][:-2] == first.body["messages"]
    assert TITLE not in second.texts("user")[-1]

    for word in ("alpha ", "beta ", "gamma "):
        gateway.chat(word * 20_000)
    assert gateway.chat("/compact")["reply"].startswith("Compacted")
    assert PNPM not in str(model.requests[-1].body)  # So no summary can keep a forgotten note.
    after = seen(gateway)
    assert has_once(after, PNPM) and PNPM in after.texts("user")[-1]

    gateway.stop()
    connect(gateway, telegram)
    assert has_once(seen(gateway), PNPM)

    telegram.say("hello")
    telegram.wait_for("ok")
    assert not notes_in(model.requests[-1])
    code = gateway.chat("/memory link")["reply"].split("`")[1]
    telegram.say(f"{code} yes")
    telegram.wait_for("are shared with")
    model.expect(search_history("npm"), "found it")
    telegram.say("which package manager?")
    telegram.wait_for("found it")
    last = model.requests[-1]
    assert has_once(last, PNPM) and "remember: pnpm, never npm" in last.results[0]
    assert last.system == system


@pytest.mark.parametrize("isolation", ["shared", "process"])
def test_changed_note_comes_with_the_next_message_and_a_forgotten_one_leaves_no_copy(
    gateway, model, isolation
):
    gateway.start({"agent": {"pool": {"isolation": isolation}}})
    assert not TOOLS & set(seen(gateway).tools) and "## Memory" not in model.requests[-1].system
    gateway.configure(memory())
    gateway.chat("/memory add Lives in Utrecht", "other")
    request = seen(gateway)
    assert set(request.tools) >= TOOLS and "Utrecht" in request.texts("user")[-1]
    gateway.chat("/memory add Has a cat", "other")
    request = seen(gateway)
    assert "cat" in request.texts("user")[-1] and "Utrecht" in request.texts("user")[-2]

    model.expect(forget("lives in"))
    gateway.chat("drop where I live")
    request = seen(gateway)
    assert has_once(request, "cat") and "Utrecht" not in str(request.body)
    assert not any("Utrecht" in each.read_text() for each in gateway.home.glob("histories/*"))

    gateway.configure({"plugins": {"config": {"memory": {"enabled": False}}}})
    request = seen(gateway)
    assert not notes_in(request) and not TOOLS & set(request.tools)
    gateway.configure(memory())
    request = seen(gateway)
    assert has_once(request, "cat") and set(request.tools) >= TOOLS


def test_notes_fit_a_small_window_and_outlast_a_summary_in_the_middle_of_a_turn(gateway, model):
    gateway.start(memory() | {"agent": {"localModel": {"contextWindow": 8192}}})
    gateway.chat(f"/memory add {PNPM}")
    steps = iter(Call("bash", {"command": f"seq {n}000 {n}900"}) for n in range(1, 7))
    model.script = lambda request: next(steps, "done") if request.tools else "A summary."
    assert gateway.chat("count")["reply"] == "done"
    assert any(not each.tools for each in model.requests)
    assert all(has_once(each, PNPM) for each in model.requests if each.tools)

    # A whole budget of Chinese notes would leave such a window no room for a message.
    gateway.chat(
        "/memory import\n" + "\n".join(f"- 第{n}条" + "很长的笔记" * 70 for n in range(10))
    )
    assert gateway.chat("/new go")["reply"].endswith("done")
    first, *_, last = notes_in(model.requests[-1])
    assert "left out" in first and "第9条" in last and "too small for all notes" in gateway.log


def test_users_own_extension_gets_notes_and_keeps_its_tool_of_the_same_name(gateway, model):
    install_extension(
        gateway,
        """pi.registerTool({ name: "remember", label: "r", description: "Mine.",
            parameters: { type: "object", properties: {} },
            execute: async () => ({ content: [{ type: "text", text: "my own" }] }) });
        const message = { customType: "mine", content: "Begin.", display: false };
        pi.registerCommand("begin", {
            handler: async () => pi.sendMessage(message, { triggerTurn: true }) });""",
    )
    gateway.start(memory()).chat(f"/memory add {PNPM}")
    assert has_once(seen(gateway, "/begin"), PNPM)
    model.expect(remember("x"), "done")
    assert gateway.chat("go")["reply"] == "done"
    assert model.requests[-1].results == ["my own"] and "forget" in model.requests[-1].tools
    assert "The tool remember of the gateway is not used" in gateway.log


def test_note_is_shared_across_a_cluster(node, model):
    one, other = node(memory()), node(memory())
    model.expect(remember(PNPM), "ok")
    one.chat("remember the zeppelin")
    assert has_once(seen(other, session="elsewhere"), PNPM)
    assert "remember the zeppelin" in (
        shown := other.chat("/search zeppelins", "elsewhere")["reply"]
    )
    assert "Back in" in other.chat(f"/search resume {shown.split('**')[1]}", "elsewhere")["reply"]
    assert "remember the zeppelin" in seen(other, session="elsewhere").said[0]
    other.chat("/memory forget 1", "elsewhere")
    assert not notes_in(seen(one)) and "Nothing" in one.chat("/search zeppelin")["reply"]
