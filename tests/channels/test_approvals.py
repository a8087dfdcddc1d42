"""Approvals as an owner meets them in Telegram."""

import signal

import pytest
from platforms.discord import Discord
from platforms.feishu import Feishu
from platforms.slack import Slack
from platforms.telegram import Telegram
from support import bash, write

from pi_gateway.gateway.inbound.intake import Intake
from pi_gateway.gateway.testing import Call, Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle


def keys(telegram, **approvals):
    return {
        "owners": [f"telegram:{telegram.person}"],
        "channels": {"telegram": {"allowFrom": [telegram.person, telegram.stranger]}},
        "agent": {"approvals": {"tools": ["bash", "edit", "write"], **approvals}},
    }


def question(gateway, telegram, text, chat=""):
    """Wait until an open question with this text can be answered."""
    shown = eventually(
        lambda: next((e for e in telegram.shown(chat) if e.buttons and text in e.text), None)
    )
    eventually(lambda: not gateway.status()["outbox"]["waiting"])
    return shown


def count_questions(telegram):
    return sum(each.text.startswith("🔐") for each in telegram.messages)


@pytest.mark.fast
def test_one_answer_covers_a_sessions_calls_but_not_the_next_sessions(gateway, telegram, model):
    connect(gateway, telegram, keys(telegram, allow=["pwd *"]))
    model.expect(bash("pwd"), Say(calls=[bash(f"touch {n}") for n in range(5)]), "Made.")
    telegram.say("go")
    asked = question(gateway, telegram, "touch *")
    assert list(asked.buttons) == ["Yes", "No", "For this session", "Always"]
    telegram.say("3")
    telegram.wait_for("Made.")
    assert count_questions(telegram) == 1 and (gateway.workspace / "4").exists()
    model.expect(bash("touch later"), "Refused.")
    telegram.say("/new more")
    question(gateway, telegram, "touch later")
    telegram.say("2")
    telegram.wait_for("Refused.")
    assert not (gateway.workspace / "later").exists()
    telegram.say("/approvals")
    assert "touch * (another session)" in telegram.wait_for("pwd *").text
    settle(gateway)


@pytest.mark.fast
def test_question_that_waited_behind_another_is_dropped_once_covered(gateway, telegram, model):
    agents = {"list": [{"id": "main", "delegation": {"allowAgents": ["helper"]}}, {"id": "helper"}]}
    connect(gateway, telegram, keys(telegram) | {"agents": agents})
    tasks = [Call("delegate", {"agent": "helper", "task": name}) for name in "ab"]
    model.expect(Say(calls=tasks), bash("touch a"), bash("touch b"), "Made.", "Made.", "Both.")
    telegram.say("go")
    asked = question(gateway, telegram, "touch *")
    eventually(lambda: len(model.requests) == 3)
    telegram.press(asked, asked.buttons["For this session"])
    telegram.wait_for("Both.")
    settle(gateway)
    assert count_questions(telegram) == 1
    assert {each.name for each in (gateway.workspace.parent / "helper").iterdir()} == {"a", "b"}


@pytest.mark.fast
def test_always_serves_neither_others_nor_groups_and_can_be_revoked(gateway, telegram, model):
    connect(gateway, telegram, keys(telegram))
    model.expect(bash("touch mine"), "Made.")
    telegram.say("go")
    asked = question(gateway, telegram, "touch mine")
    telegram.press(asked, asked.buttons["Always"])
    telegram.wait_for("Made.")

    write(gateway.folder / "app/.pi/settings.json", {})
    telegram.say(f"/project {gateway.folder / 'app'}")
    trust = question(gateway, telegram, "Do you trust it")
    model.expect(bash("touch theirs"))
    telegram.say("me too", sender=telegram.stranger)
    asked = question(gateway, telegram, "touch theirs")
    assert list(asked.buttons) == ["Yes", "No"] and "goes to that person's agent" in asked.text
    telegram.press(trust, trust.buttons["Yes"])
    for words in ("No need, my PIN is 4711", "don't, use pnpm", "always"):
        telegram.say(words)
        telegram.wait_for(f"echo: {words}")
    assert asked.buttons and str(telegram.texts()).count("still open") == 1
    telegram.say("no, not today")
    telegram.say("/project default")
    settle(gateway)
    assert "not today" in model.requests[-1].results[0]
    assert "4711" not in str(model.requests[-1].body)
    assert not (gateway.workspace / "theirs").exists()
    telegram.say("/approvals", sender=telegram.stranger)
    telegram.wait_for("Only an owner", telegram.chat_of(telegram.stranger))

    model.expect(bash("touch shared"), "Fine.")
    telegram.say("here", group=True, mention=True)
    question(gateway, telegram, "touch shared", telegram.group)
    telegram.say("no idea where we eat, Bob", group=True)
    telegram.say("/approvals", group=True, mention=True)
    telegram.wait_for("no standing approvals for this group", telegram.group)
    telegram.say("yes", group=True)
    telegram.wait_for("Fine.", telegram.group)
    assert (gateway.workspace / "shared").exists()

    assert "nothing was revoked" in gateway.chat("/approvals revoke 2")["reply"]
    assert "Revoked: `touch *`" in gateway.chat("/approvals revoke 1")["reply"]
    model.expect(bash("touch again"))
    telegram.say("again")
    question(gateway, telegram, "touch again")
    telegram.say("/stop")
    telegram.wait_for("→ no answer")
    settle(gateway)


@pytest.mark.fast
def test_typed_words_never_approve_and_reach_the_agent(gateway, telegram, model):
    connect(gateway, telegram, keys(telegram))
    model.expect(*(bash(f"touch {name}") for name in "abc"), "Stopped short.")
    telegram.say("go")
    question(gateway, telegram, "touch a")
    telegram.say("ok")
    telegram.wait_for("Answer with one of these")
    telegram.say("不，用 pnpm")
    question(gateway, telegram, "touch b")
    telegram.say("yes, but what is it for?")
    telegram.wait_for("the agent gets your message instead")
    question(gateway, telegram, "touch c")
    telegram.say("see this", file=("notes.txt", b"x"))
    telegram.wait_for("waits its turn")
    telegram.say("no")
    telegram.wait_for("echo: see this")
    settle(gateway)
    first, second, _ = model.requests[3].results
    assert "refused" in first and "用 pnpm" in first and "what is it for?" in second
    assert not any((gateway.workspace / name).exists() for name in "abc")


@pytest.mark.fast
def test_stream_says_that_it_waits_and_a_program_can_give_a_reason(gateway, model):
    model.expect(bash("npm install"), "Very well.")
    statuses = []
    for event in gateway.start({"agent": {"approvals": {"tools": ["b*"]}}}).stream("go"):
        if event["type"] == "status":
            statuses.append(event["text"])
        elif event["type"] == "question":
            assert statuses[-1] == "Waiting for your approval…"
            for text in ("42", "No tests ran in build 77"):
                gateway.submit(text)
            gateway.chat("no, use pnpm instead")
    eventually(lambda: len(model.requests) == 4)
    assert "use pnpm instead" in model.requests[1].results[0]
    assert model.requests[3].said[1:] == ["42", "No tests ran in build 77"]


@pytest.fixture(params=[Telegram, Slack, Discord, Feishu])
def platform(request):
    with request.param() as platform:
        yield platform


@pytest.mark.fast
def test_yes_that_is_delivered_late_does_not_answer_the_next_question(
    gateway, platform, model, monkeypatch
):
    held, receive = [], Intake.receive

    async def delay_first_yes(self, incoming):
        if incoming.text == "yes" and not held:
            return held.append(incoming)
        return await receive(self, held[0] if incoming.text == "deliver" else incoming)

    monkeypatch.setattr(Intake, "receive", delay_first_yes)
    owners = [f"{platform.channel}:{platform.person}"]
    connect(gateway, platform, {"owners": owners, "agent": {"approvals": {"tools": ["bash"]}}})
    model.expect(bash("touch a"), bash("touch b"), "Done.")
    platform.say("go")
    first = question(gateway, platform, "touch a")
    platform.say("yes")
    eventually(lambda: held)
    platform.press(first, first.buttons["Yes"])
    question(gateway, platform, "touch b")
    platform.say("deliver")
    platform.wait_for("earlier question")
    assert not (gateway.workspace / "b").exists()
    platform.say("yes")
    platform.wait_for("Done.")
    assert (gateway.workspace / "b").exists()
    settle(gateway)


@pytest.mark.fast
def test_refusal_holds_through_a_restart_and_retry_but_not_for_a_new_message(
    gateway, telegram, model, monkeypatch
):
    connect(gateway, telegram, keys(telegram, allow=["pwd"]))
    model.expect(bash("pwd"), Say(calls=[bash("touch refused"), bash("touch open")]))
    telegram.say("go")
    question(gateway, telegram, "touch refused")
    telegram.say("no, never that file")
    question(gateway, telegram, "touch open")
    telegram.say("/stop")
    settle(gateway)
    gateway.stop()
    monkeypatch.setattr("pi_gateway.gateway.operations.retention._FIRST_SECONDS", 0)
    gateway.start()
    model.expect(bash("touch refused"), "Left it.", bash("touch refused"))
    telegram.say("/retry")
    telegram.wait_for("Left it.")
    assert count_questions(telegram) == 2 and "never that file" in model.requests[-1].results[-1]
    telegram.say("I have changed my mind")
    question(gateway, telegram, "touch refused")
    telegram.say("/stop")
    settle(gateway)


def test_edits_are_diffs_and_always_outlives_a_kill_in_its_project(gateway, telegram, model):
    app, other = gateway.folder / "app", gateway.folder / "other"
    write(app / "a.txt", "one\ntwo\n")
    other.mkdir()
    connect(gateway, telegram, keys(telegram))
    edit = Call("edit", {"path": "a.txt", "edits": [{"oldText": "2", "newText": "二"}]})
    model.expect(Call("write", {"path": "a.txt", "content": "one\n2\n"}), "Written.")
    telegram.say(f"/project {app}")
    telegram.wait_for("app")
    telegram.say("go")
    asked = question(gateway, telegram, " one\n-two\n+2")
    assert "in the project app" in asked.text and "edit ./*" in asked.text
    telegram.say("always")
    telegram.wait_for("Written.")
    settle(gateway)
    gateway.stop(signal.SIGKILL)
    model.expect(edit, "Edited.", edit)
    gateway.start()
    telegram.say("more")
    telegram.wait_for("Edited.")
    assert (app / "a.txt").read_text() == "one\n二\n"
    telegram.say(f"/project {other}")
    telegram.say("and here")
    assert "-2\n+二" in question(gateway, telegram, "in the project other").text
    telegram.say("/stop")
    settle(gateway)


def test_refusal_outlives_a_kill_and_the_open_question_is_closed(node, telegram, model, tmp_path):
    config = keys(telegram)
    config["channels"]["telegram"] = telegram.config()
    calls = [bash("touch refused"), bash("touch open")]
    model.expect(*calls, *calls, "Done.")
    gateway = node(config)
    telegram.say("go")
    question(gateway, telegram, "touch refused")
    telegram.say("no, not that file")
    old = question(gateway, telegram, "touch open")
    yes = old.buttons["Yes"]
    gateway.chat("/approvals")  # By its end, the question's id has been stored.
    gateway.stop(signal.SIGKILL)
    gateway.start()
    eventually(lambda: "closed by a restart" in old.text and not old.buttons)
    question(gateway, telegram, "touch open")
    assert count_questions(telegram) == 3
    assert "not that file" in model.requests[2].said[-1]
    assert "refused" in model.requests[3].results[0]
    telegram.press(old, yes)
    telegram.say("yes")
    telegram.wait_for("earlier question")
    assert not (tmp_path / "shared/open").exists()
    telegram.say("always")
    telegram.wait_for("Done.")
    assert [each.name for each in (tmp_path / "shared").iterdir()] == ["open"]
    assert "`touch *` (always)" in gateway.chat("/approvals")["reply"]
