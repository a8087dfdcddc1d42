"""What every ``AgentHost`` and ``AgentSession`` must do. This keeps the fake pi like real pi."""

from dataclasses import replace
from itertools import groupby

import anyio
import psutil
import pytest
from agents import PIXEL, Agent, only, read, run, snapshot_of, until, when
from support import bash, gone, send

from pi_gateway.core import Image, Prompt, ToolCall, wire
from pi_gateway.core.provider_errors import ProviderError
from pi_gateway.core.run_state import RunEnded
from pi_gateway.gateway.pi import errors
from pi_gateway.gateway.pi.host import PiHost
from pi_gateway.gateway.pi.interface import CompletionCall, ToolAnswer, ToolGate, ToolRequest
from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing._fake_pi import FakeHost

pytestmark = pytest.mark.anyio

LONG_COMMAND = bash("echo $$ > pid.new; mv pid.new pid; exec sleep 60")


@pytest.fixture(params=[pytest.param("fake", marks=pytest.mark.fast), "shared", "process"])
async def agent(request, tmp_path, model, monkeypatch):
    is_real = request.param != "fake"
    pi = request.getfixturevalue("pi_command") if is_real else ("pi",)
    snapshot = snapshot_of(tmp_path, model, pi, {"localModel": {"images": True}})
    monkeypatch.setenv("HOME", str(tmp_path))
    async with anyio.create_task_group() as tasks:
        host = PiHost(tasks) if is_real else FakeHost(model)
        yield Agent(
            host, snapshot, tmp_path, max=1, isolation=request.param if is_real else "shared"
        )
        tasks.cancel_scope.cancel()


async def long_command(agent):
    """Wait until LONG_COMMAND runs, and return its process."""
    file = agent.launch.workspace / "pid"
    await until(file.exists)
    return psutil.Process(int(file.read_text()))


def kinds(events):
    return " ".join(name for name, _ in groupby(type(event).__name__ for event in events))


def endings(events):
    return [(each.stop_reason, each.text) for each in only(events, wire.AssistantMessage)]


async def test_prompt_is_streamed_answered_and_remembered_in_its_own_history(agent, model):
    model.expect(Say(["a", "\ud83d", "\ude00"]))
    session = await agent.open()
    events = await run(session, "one", images=[Image(PIXEL, "image/png")])
    await session.close()
    assert kinds(events) == "ModelCall TextDelta AssistantMessage RunEnded"
    assert "".join(delta.text for delta in only(events, wire.TextDelta)) == "a😀"
    answer, (request,) = events[-2], model.requests
    assert (answer.text, answer.is_answer, answer.model) == ("a😀", True, "local/scripted")
    assert events[-1] == RunEnded() and answer.usage.input > 0
    assert {"read", "bash", "edit", "write", "send_message"} <= set(request.tools)
    assert "[NO_REPLY]" in request.system and "data:image/png;base64," in str(request.body)
    await agent.chat("elsewhere", "two")
    await agent.chat("again")
    assert [request.said for request in model.requests][1:] == [["elsewhere"], ["one", "again"]]
    assert model.requests[-1].texts("assistant") == ["a😀"]


async def test_every_tool_waits_at_the_gate_and_the_gateways_own_are_asked_for(agent, model):
    session = await agent.open()
    model.expect(Say("Looking.", [bash("echo out")]), send("hi"), "Done.")
    events = await run(session, "go")
    assert kinds(events) == (
        "ModelCall TextDelta AssistantMessage ToolStart ToolGate ToolEnd"
        " ModelCall AssistantMessage ToolStart ToolGate ToolRequest ToolEnd"
        " ModelCall TextDelta AssistantMessage RunEnded"
    )
    gate, (request,) = only(events, ToolGate)[0], only(events, ToolRequest)
    assert gate.call == ToolCall("bash", {"command": "echo out"})
    assert gate.cwd == str(agent.launch.workspace)
    assert request.call == ToolCall("send_message", {"text": "hi"})
    assert model.requests[-1].results == ["out\n", "done"]

    model.expect(bash("touch ran"), "Refused.")
    events = await run(session, "go", when(ToolGate, lambda _: ToolAnswer(error="not allowed")))
    assert model.requests[-1].results == ["not allowed"] and only(events, wire.ToolEnd)[0].failed
    assert not (agent.launch.workspace / "ran").exists()

    write, read = Call("write", {"path": "a/b", "content": "text"}), Call("read", {"path": "a/b"})
    model.expect(write, read, Say(calls=[bash("true"), bash("printf no; exit 3"), Call("nope")]))
    await run(session, "go")
    assert model.requests[-1].results[1:] == [
        "text",
        "(no output)",
        "no\n\nCommand exited with code 3",
        "Tool nope not found",
    ]

    model.expect(send("bye"))
    events = await run(session, "go", when(ToolRequest, lambda _: ToolAnswer("sent", final=True)))
    assert endings(events) == [("toolUse", "")] and events[-1] == RunEnded()


async def test_steering_message_is_taken_up_after_a_tool_or_an_answer(agent, model, release):
    session = await agent.open()
    assert not session.steer("too early", [])
    offers = []

    def steer_twice(_):
        offers.extend(session.steer(text, []) for text in ("blue", "green"))

    model.expect(bash("true"))
    first = await run(session, "red", when(wire.ToolStart, steer_twice))
    assert offers == [True, False] and first[-1] == RunEnded(steered=True)
    second = await read(session)
    assert endings(second) == [("stop", "echo: blue")] and second[-1] == RunEnded()
    assert not session.steer("too late", [])

    async def steer_while_it_writes():
        await until(lambda: model.requests[-1].said[-1] == "one")
        assert session.steer("two", [])
        await anyio.wait_all_tasks_blocked()
        release.set()

    model.expect(Say("One.", until=release))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(steer_while_it_writes)
        first = await run(session, "one")
    assert endings(first) == [("stop", "One.")] and first[-1] == RunEnded(steered=True)
    assert endings(await read(session)) == [("stop", "echo: two")]
    assert model.requests[-1].said == ["red", "blue", "one", "two"]


async def test_steering_message_that_was_not_taken_up_leaves_no_trace(agent, model, release):
    session = await agent.open()
    model.expect(Say("Half", until=release))
    await session.prompt("one", [])
    offers = []

    async def steer_then_abort():
        await until(lambda: model.requests)
        offers.append(session.steer("never mind", []))
        await anyio.wait_all_tasks_blocked()
        session.abort()
        offers.append(session.steer("nor this", []))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(steer_then_abort)
        events = await read(session)
    assert offers == [True, False] and events[-1] == RunEnded(aborted=True)
    await run(session, "two")
    assert [request.said for request in model.requests] == [["one"], ["one", "two"]]


async def test_abort_ends_a_stream_or_a_command_and_the_session_goes_on(agent, model, release):
    session = await agent.open()
    model.expect(Say("Half", until=release), LONG_COMMAND)
    events = await run(session, "one", when(wire.TextDelta, lambda _: session.abort()))
    assert endings(events) == [("aborted", "Half")] and events[-1] == RunEnded(aborted=True)
    commands = []

    async def abort_the_command():
        commands.append(await long_command(agent))
        session.abort()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(abort_the_command)
        events = await run(session, "two")
    assert only(events, wire.ToolEnd)[0].failed and events[-1] == RunEnded(aborted=True)
    await until(lambda: gone(commands))
    assert endings(await run(session, "three")) == [("stop", "echo: three")]
    assert [request.said for request in model.requests][2:] == [["one", "two", "three"]]
    assert "Half" not in model.requests[-1].texts("assistant")


async def test_passing_faults_are_retried_three_times_and_lasting_ones_never(agent, model):
    session = await agent.open()
    model.expect(Fail(429), Say("Half", cut=True), "Whole.")
    events = await run(session, "go")
    assert endings(events) == [("error", ""), ("error", "Half"), ("stop", "Whole.")]
    assert [(each.attempt, each.attempts) for each in only(events, wire.Retry)] == [(1, 3), (2, 3)]
    assert model.requests[-1].texts("user", "assistant") == ["go"]
    for status, calls, kind in [
        (503, 4, "outage"),
        (401, 1, "account"),
        (400, 1, "bad_request"),
    ]:
        model.expect(*[Fail(status, "no luck")] * calls)
        events = await run(session, "go")
        assert endings(events) == [("error", "")] * calls and events[-1] == RunEnded()
        error = ProviderError.read(only(events, wire.AssistantMessage)[-1].error)
        assert (error.kind, error.status, error.summary) == (kind, status, "no luck")


async def test_agent_forgets_what_is_rewound_or_removed_from_the_file(agent, model):
    session = await agent.open()
    await run(session, "kept")
    checkpoint = session.checkpoint()
    await run(session, "rewound")
    await session.rewind(checkpoint)
    await run(session, "next")
    await session.close()
    assert model.requests[-1].said == ["kept", "next"]
    await agent.history().rewind(checkpoint)
    await agent.chat("after a cut")
    assert model.requests[-1].said == ["kept", "after a cut"]
    await agent.chat("foreign", "two")
    agent.history("two").path.replace(agent.history().path)
    await agent.chat("after a swap")
    assert model.requests[-1].said == ["foreign", "after a swap"]


async def test_compacting_replaces_the_older_messages_with_a_summary(agent, model):
    model.script = lambda request: "Noted."
    session = await agent.open()
    await run(session, "alpha " * 20_000)
    with pytest.raises(errors.NothingToCompact):
        await session.compact("")
    await run(session, "beta " * 20_000)
    model.expect("It was about Greek.")
    done = await session.compact("Keep the names.")
    assert done.before > done.after > 0 and done.usage.input > 20_000
    assert "Keep the names." in str(model.requests[-1].body)
    with pytest.raises(errors.NothingToCompact):
        await session.compact("")
    await session.close()
    await agent.chat("go on")
    seen = " ".join(model.requests[-1].texts("user"))
    assert "It was about Greek." in seen and "beta beta" in seen and "alpha" not in seen


async def test_model_and_thinking_level_last_only_as_long_as_the_session(agent, model):
    session = await agent.open()
    assert sorted(await session.models()) == ["local/scripted", "own/deep"]
    assert await session.thinking_levels() == ("off", ["off"])
    with pytest.raises(errors.AgentRefused):
        await session.use_model("no/such")
    await session.use_model("own/deep")
    assert (session.model, session.default_model) == ("own/deep", "local/scripted")
    usage = (await run(session, "12345678"))[-2].usage
    assert usage.cost == pytest.approx((usage.input + 2 * usage.output) / 1000) and usage.output
    await session.close()
    await agent.chat("hi", model="own/deep", thinking="high")
    await agent.chat("hi")
    used = [(each.body["model"], each.body.get("reasoning_effort")) for each in model.requests]
    assert used == [("deep", None), ("deep", "high"), ("scripted", None)]
    records = await agent.host.models(agent.launch)
    assert {(each["id"], each["baseUrl"]) for each in records} == {
        ("deep", model.url),
        ("scripted", model.url),
    }


async def test_failures_have_types_and_none_keeps_the_sessions_place(agent, model, release):
    agent.history("damaged").path.write_text("not a session\n")
    with pytest.raises(errors.HistoryUnreadable):
        await agent.open("damaged")
    with pytest.raises(errors.AgentRefused, match="no/such"):
        await agent.open(model="no/such")
    model.expect(Say(until=release))
    with pytest.raises(errors.ModelFailed, match="nothing happened"):
        await agent.chat("hang", quiet_seconds=0.2)
    command = ["no/such" if part == "local/scripted" else part for part in agent.launch.command]
    with pytest.raises(errors.AgentLost, match=r"pi exited.*no/such"):
        await agent.host.try_launch(replace(agent.launch, command=tuple(command)))
    assert agent.host.describe()["waiting"] == 0
    assert "busy" not in [worker["state"] for worker in agent.host.describe()["workers"]]


async def test_closing_in_mid_run_ends_the_command_and_adds_nothing_more(agent, model):
    session = await agent.open()
    model.expect(LONG_COMMAND)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run, session, "one")
        command = await long_command(agent)
        tasks.cancel_scope.cancel()
    await session.close()
    closed = agent.history().version()
    await until(lambda: gone([command]))
    await agent.chat("elsewhere", "two")
    assert agent.history().version() == closed
    assert endings(await agent.chat("again")) == [("stop", "echo: again")]
    assert model.requests[-1].said == ["one", "again"]


async def test_full_pool_makes_room_only_for_a_parked_or_closed_session(agent):
    first, opened = await agent.open(), {}

    async def open(name):
        opened[name] = await agent.open(name)

    async with anyio.create_task_group() as tasks:
        for count, name in enumerate(["second", "third"], 1):
            tasks.start_soon(open, name)
            await until(lambda count=count: agent.host.describe()["waiting"] == count)
        background = await agent.open("job", background=True)
        assert not opened
        await background.close()
        with first.parked():
            await until(lambda: opened)
            assert list(opened) == ["second"] and agent.host.describe()["waiting"] == 1
        await opened["second"].close()
        await first.close()
    assert list(opened) == ["second", "third"]


async def test_completion_is_one_bare_call_that_is_never_retried(agent, model, release):
    async def complete(on_text=None, quiet_seconds=None, **fields):
        prompt = Prompt(system="Be exact.", text="hi", **fields)
        call = CompletionCall(prompt, on_text, quiet_seconds, charge)
        return await agent.host.complete(agent.completion_launch, call, 60)

    async def charge(model, usage):
        charged.append(usage)

    pieces, charged = [], []
    model.expect(Say(["a", "\ud83d", "\ude00"]), Fail(429, "slow down"))
    answer, (request,) = await complete(pieces.append), model.requests
    assert ("".join(pieces), answer.text, answer.model) == ("a😀", "a😀", "local/scripted")
    assert (request.system, request.said, request.tools) == ("Be exact.", ["hi"], [])
    assert answer.usage.input > 0 and charged == [answer.usage]
    failed = await complete(model="own/deep")
    assert failed.failed and failed.error.startswith("429") and len(model.requests) == 2
    with pytest.raises(errors.CallFailed, match="knows no model no/such") as caught:
        await complete(model="no/such")
    assert caught.value.lasting
    model.expect(Say(until=release), Say(until=release))
    with pytest.raises(errors.ModelFailed, match="nothing happened"):
        await complete(quiet_seconds=0.2)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(complete)
        await anyio.to_thread.run_sync(eventually, lambda: len(model.requests) == 4)
        tasks.cancel_scope.cancel()
    assert [usage.input > 0 for usage in charged] == [True, False, True, True]
