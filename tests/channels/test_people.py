"""Owners, trusted people and guests, seen through Telegram."""

import json
import signal
import threading

import pytest
from support import asked, bash, install_extension, install_plugin, mcp_server, send, write

from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect, health, settle

OWNER, ANN, BOB = "1001", "2002", "3003"
OWNED = {"owners": [f"telegram:{OWNER}"]}
OPEN_GROUP = {"channels": {"telegram": {"groups": {"*": {"allowFrom": ["*"]}}}}}
FILE_TOOLS = {"read", "write", "edit", "grep", "find", "ls"}


def answer(telegram, text, sender=OWNER, group=False):
    """Say something, and return the bot's next message there."""
    chat = telegram.group if group else sender
    before = len(telegram.texts(chat))
    telegram.say(text, sender=sender, group=group, mention=group and not text.startswith("/"))
    return eventually(lambda: telegram.texts(chat)[before:])[0]


def request_of(telegram, sender):
    telegram.say("hello", sender=sender)
    return telegram.wait_for(f"telegram:{sender}")


def let_in(telegram, sender, label="Guest"):
    request = request_of(telegram, sender)
    telegram.press(request, request.buttons[label])
    telegram.wait_for("You are approved", sender)
    telegram.wait_for(f"is now {'a guest' if label == 'Guest' else ''}")


def start(gateway, telegram, changes=None):
    connect(gateway, telegram, OWNED | (changes or {}))
    answer(telegram, "/pairing")  # An owner can be reached once they have written.


def ask(gateway, telegram, *steps, sender=ANN, group=False):
    """Have the model take some steps for a sender, and return its last request."""
    gateway.model.expect(*steps, "finished")
    before = len(gateway.model.requests)
    telegram.say("go", sender=sender, group=group, mention=group)
    asked(gateway.model, before + len(steps) + 1)
    settle(gateway)
    return gateway.model.requests[-1]


def folder_of(gateway, sender):
    (folder,) = (gateway.home / "workspaces/_guests").glob(f"telegram-{sender}-*")
    return folder


def read(path):
    return Call("read", {"path": str(path)})


def save(path):
    return Call("write", {"path": path, "content": "words"})


@pytest.mark.fast
def test_each_requests_buttons_answer_for_that_person(gateway, telegram):
    start(gateway, telegram)
    ann, bob, eve = (request_of(telegram, each) for each in (ANN, BOB, "4004"))
    assert "Waiting" in answer(telegram, "/pairing")
    for request, label in ((ann, "Guest"), (eve, "Refuse"), (bob, "Owner")):
        telegram.press(request, request.buttons[label])
    telegram.wait_for("is now an owner")
    for request in (ann, eve):
        telegram.press(request, request.buttons["Owner"])
    eventually(lambda: str(telegram.texts()).count("no open request") == 2)
    settle(gateway)
    assert json.loads(gateway.config_path.read_text())["owners"][1:] == [f"telegram:{BOB}"]
    assert "Only an owner" in answer(telegram, f"/pairing owner telegram:{ANN}", ANN)
    assert "telegram:" not in answer(telegram, "/pairing", group=True)
    assert "your own rights" in answer(telegram, f"/pairing revoke telegram:{BOB}", BOB)
    telegram.say("again", sender="4004")
    assert "现在受信任" in answer(telegram, f"/pairing 信任 telegram:{BOB}")
    assert f"telegram:{BOB}" not in gateway.config_path.read_text()
    listed = gateway.chat("/pairing")["reply"].splitlines()
    levels = {who: line.split()[-1] for who in (ANN, BOB) for line in listed if who in line}
    assert levels == {ANN: "guest", BOB: "trusted"} and "**Refused**" in listed
    assert len(telegram.shown("4004")) == 1 and not gateway.model.requests
    assert "no longer paired" in gateway.chat(f"/pairing revoke telegram:{ANN}")["reply"]
    assert "Nobody is waiting or paired as" in gateway.chat("/pairing guest a:1")["reply"]
    assert "pairing approve" in answer(telegram, "let me back", ANN)


@pytest.mark.fast
def test_strangers_can_neither_flood_an_owner_nor_write_markup(gateway, telegram, monkeypatch):
    monkeypatch.setattr("pi_gateway.gateway.access.pairing.CODE_SECONDS", 0)
    start(gateway, telegram)
    name = "``` **Mum** [a](http://b.example) @all"
    telegram.say(
        "hi", sender=ANN, **{"from": {"id": int(ANN), "is_bot": False, "first_name": name}}
    )
    for sender in (ANN, ANN, *map(str, range(5000, 5012))):
        telegram.say("hi", sender=sender)
    telegram.wait_for("pairing approve", "5011")
    listing = answer(telegram, "/pairing") and telegram.wait_for("Waiting")
    requests = [each for each in telegram.shown() if each.buttons]
    assert len(requests) == 10 and "no more" in requests[-1].text
    for shown in (requests[0], listing):
        assert name in shown.text and not any(kind == "link" for kind, _ in shown.styles)
    telegram.press(requests[0], requests[0].buttons["Trusted"])  # Its code has lapsed.
    telegram.wait_for("You are approved", ANN)


@pytest.mark.fast
def test_command_line_makes_and_promotes_a_guest(gateway, telegram):
    connect(gateway, telegram, OPEN_GROUP)
    code = answer(telegram, "hello", ANN).split()[-1]
    assert gateway.cli("pairing", "approve", code, "--as", "guest", "--owner").returncode == 2
    gateway.cli("pairing", "approve", code, "--as", "guest")
    assert "bash not found" in ask(gateway, telegram, bash("echo ran")).results[0]
    gateway.cli("pairing", "approve", f"telegram:{ANN}", "--as", "trusted")
    assert "ran" in ask(gateway, telegram, bash("echo ran")).results[0]
    assert "also admits them" in gateway.cli("pairing", "revoke", f"telegram:{ANN}").stdout


@pytest.mark.fast
def test_guest_gains_nothing_by_other_ways_to_an_agent(gateway, telegram, model):
    install_plugin(
        gateway,
        "mail",
        """
        @hookimpl
        async def register_tools(self):
            class Nothing(BaseModel):
                pass
            run = lambda *_: "sent"
            return [AgentTool(name="mail", description="", arguments=Nothing, run=run)]
        """,
    )
    start(
        gateway,
        telegram,
        {
            "session": {"dmScope": "main"},
            "agent": {"sendTo": [f"telegram:{OWNER}"]},
            "agents": {"list": [{"id": "main"}, {"id": "ops"}]},
            "delegation": {"allowAgents": ["*"]},
            "channels": {"telegram": {"groups": {telegram.group: {"allowFrom": ["*"]}}}},
        },
    )
    let_in(telegram, ANN)
    answer(telegram, "my secret")
    assert answer(telegram, "/ops hello", ANN) == "echo: /ops hello"
    assert model.requests[-1].said == ["/ops hello"]
    assert "not available to guests" in answer(telegram, "/report my owner", ANN)
    private = write(gateway.workspace / "private.txt", "private")
    steps = [
        Call("delegate", {"agent": "ops", "task": "run it"}),
        Call("mail"),
        Call("write_report", {"topic": "x"}),
        Call("send_media", {"path": str(private)}),
        send("psst", to=f"telegram:{OWNER}"),
    ]
    request = ask(gateway, telegram, *steps)
    assert not {"delegate", "mail", "write_report"} & set(request.tools)
    assert "sent" not in request.results and "psst" not in telegram.texts()
    model.expect(f"MEDIA:{private}")
    assert "private.txt" in answer(telegram, "send it", ANN)
    assert not any(each.file for each in telegram.messages)
    # The group admits anyone, which does not undo a pairing.
    assert "bash not found" in ask(gateway, telegram, bash("true"), group=True).results[0]
    assert "⚠️" in answer(telegram, f"/pairing revoke telegram:{ANN}")


@pytest.mark.fast
def test_job_runs_as_a_guest_if_its_author_was_one_or_is_now(gateway, telegram, model):
    start(gateway, telegram, {"cron": {"allowAnyone": True}})
    let_in(telegram, ANN)
    let_in(telegram, BOB, "Trusted")
    for sender in (ANN, BOB):
        answer(telegram, "/cron add every 1h tidy up", sender)
    ids = [job["id"] for job in gateway.http.get("/api/cron/jobs").json()["jobs"]]
    answer(telegram, f"/pairing revoke telegram:{ANN}")
    answer(telegram, f"/pairing guest telegram:{BOB}")
    for count, id in enumerate(ids, 1):
        model.expect(bash("true"), save("job.txt"), "done")
        gateway.chat(f"/cron run {id}")
        asked(model, 3 * count)
        assert "bash not found" in model.requests[-1].results[0]
    assert all((folder_of(gateway, each) / "job.txt").exists() for each in (ANN, BOB))


@pytest.mark.fast
def test_guest_cannot_spoil_or_borrow_others_turns_in_a_group(gateway, telegram, model, release):
    start(gateway, telegram, {"agent": {"messageMode": "interrupt"}})
    let_in(telegram, ANN)
    model.expect(Say("the long answer", until=release))
    telegram.say("remember this", group=True, mention=True)
    asked(model)
    telegram.say("me too", sender=ANN, group=True, mention=True)
    for command in ("/stop all", "/new", "/new start over", "/compact"):
        telegram.say(command, sender=ANN, group=True)
    telegram.wait_for("only their own", telegram.group)
    release.set()
    eventually(lambda: str(telegram.texts(telegram.group)).count("A guest cannot") == 3)
    assert "the long answer" in telegram.texts(telegram.group)
    assert model.requests[-1].said == ["remember this", "me too"]
    for author, other in ((ANN, OWNER), (OWNER, ANN)):
        model.expect(Fail(401))
        answer(telegram, "this fails", author, group=True)
        assert "cannot retry" in answer(telegram, "/retry", other, group=True)
        assert answer(telegram, "/retry", author, group=True) == "echo: this fails"
    model.expect(Say("", until=threading.Event()))
    before = len(model.requests)
    telegram.say("mine", sender=ANN, group=True, mention=True)
    asked(model, before + 1)
    assert "Stopped" in answer(telegram, "/stop", ANN, group=True)
    assert "New conversation" in answer(telegram, "/new", ANN)


@pytest.mark.fast
def test_waiting_message_does_not_keep_rights_that_were_taken_away(
    gateway, telegram, model, release
):
    (project := gateway.folder / "project").mkdir()
    start(gateway, telegram, OPEN_GROUP | {"agent": {"approvals": {"tools": ["write"]}}})
    let_in(telegram, ANN, "Trusted")
    let_in(telegram, BOB, "Owner")
    answer(telegram, f"/project {project}", BOB)
    model.expect(*[Say("first", until=release)] * 3)
    waiting = []
    for count, (sender, group) in enumerate([(ANN, False), (ANN, True), (BOB, False)], 1):
        telegram.say("one", sender=sender, group=group, mention=group)
        asked(model, count)
        id = telegram.say("two", sender=sender, group=group, mention=group)
        waiting.append(f"telegram:4242:{telegram.group if group else sender}:{id}")
    answer(telegram, f"/pairing guest telegram:{ANN}")
    assert "scheduled jobs" in answer(telegram, f"/pairing trusted telegram:{BOB}")
    release.set()
    assert [gateway.result(id)["outcome"] for id in waiting] == ["stopped"] * 3
    assert str(gateway.workspace) in ask(gateway, telegram, bash("pwd"), sender=BOB).results[0]
    model.expect(save("poem.txt"))
    telegram.say("a poem", sender=ANN)
    assert f"For {ANN} (User {ANN})" in telegram.wait_for("a guest's own folder").text
    telegram.say("/stop", sender=ANN)
    settle(gateway)


@pytest.mark.fast
def test_each_guest_has_a_daily_budget_across_their_chats(gateway, telegram):
    gateway.set_time("2030-01-01T12:00")
    start(gateway, telegram, {"guests": {"budget": {"dailyTokens": 1}}})
    let_in(telegram, ANN)
    let_in(telegram, BOB)
    assert answer(telegram, "one", ANN) == "echo: one"
    assert "budget is spent" in answer(telegram, "two", ANN, group=True)
    assert [answer(telegram, "mine", each) for each in (BOB, OWNER)] == ["echo: mine"] * 2
    gateway.set_time("2030-01-02T12:00")
    assert answer(telegram, "three", ANN) == "echo: three"


@pytest.mark.fast
def test_agent_for_guests_confines_whoever_the_config_admits(gateway, telegram):
    visitor = {"id": "visitor", "forGuests": True, "tools": {"allow": ["read"]}}
    bindings = [{"agentId": "visitor", "match": {"channel": "telegram"}}]
    agents = {"list": [{"id": "main"}, visitor], "bindings": bindings}
    start(gateway, telegram, {"agents": agents, "channels": {"telegram": {"dmPolicy": "open"}}})
    assert "DANGER" not in gateway.log
    notes = write(gateway.folder / "notes.txt", "private")
    logins = write(gateway.folder / ".pi/agent/auth.json", {})
    refused = ask(gateway, telegram, read(notes), save("a.txt")).results
    assert "Only your working folder" in refused[0] and not list(folder_of(gateway, ANN).iterdir())
    own = ask(gateway, telegram, read(notes), read(logins), sender=OWNER).results
    assert own[0] == "private" and "pi's logins" in own[1]
    bindings[0]["match"]["peer"] = {"id": ANN}
    gateway.configure({"agents": {"default": "main", "bindings": bindings}})
    assert "DANGER" in gateway.log


def furnish(gateway):
    """Give the owner one of everything that pi loads, each with a mark that starts with OWN."""
    pi = gateway.folder / ".pi/agent"
    for name in ("AGENTS.md", "SYSTEM.md", "APPEND_SYSTEM.md"):
        write(pi / name, f"OWN {name}")
    write(gateway.folder / "AGENTS.md", "OWN parent")
    write(pi / "skills/s/SKILL.md", "---\nname: s\ndescription: OWN skill\n---\nSteps")
    write(pi / "mcp.json", {"mcpServers": {"counter": mcp_server(exposure="direct")}})
    write(pi / "settings.json", {"defaultProjectTrust": "always"})
    tool = "{name: 'own', label: '', description: 'OWN tool', parameters: {type: 'object'}}"
    install_extension(gateway, f"pi.registerTool({tool});")
    # This model is sent the history's earlier prompts too.
    listed = {"id": "m", "contextWindow": 10**6, "compat": {"supportsMidConvoSystemMessages": True}}
    provider = {"baseUrl": gateway.model.url, "api": "openai-completions", "apiKey": "key"}
    write(pi / "models.json", {"providers": {"own": provider | {"models": [listed]}}})
    gateway.configure({"agent": {"model": "own/m"}})


def test_guest_in_a_groups_project_gets_nothing_of_the_owners(gateway, telegram):
    furnish(gateway)
    (project := gateway.folder / "project").mkdir()
    start(gateway, telegram)
    let_in(telegram, ANN)
    answer(telegram, f"/project {project}", group=True)
    owners = ask(gateway, telegram, save("plan.txt"), sender=OWNER, group=True)
    assert str(owners.body).count("OWN ") >= 6
    steps = [bash("true"), read(project / "plan.txt"), save(".pi/extensions/a.ts"), save("a.txt")]
    guests = ask(gateway, telegram, *steps, group=True)
    assert "OWN " not in str(guests.body)
    assert set(guests.tools) == {*FILE_TOOLS, "send_message", "send_media"}
    assert [each.name for each in folder_of(gateway, ANN).iterdir()] == ["a.txt"]
    assert "words" not in guests.results
    again = ask(gateway, telegram, bash("pwd"), sender=OWNER, group=True)
    assert str(project) in again.results[0]


def test_request_and_guest_outlast_a_kill_on_postgres(node, telegram, tmp_path):
    keys = {"channels": {"telegram": telegram.config()}, "response": {"enabled": False}}
    keys["agent"] = {"pool": {"isolation": "process", "min": 0}}
    gateway = node(OWNED | keys | {"guests": {"budget": {"dailyTokens": 10**9}}})
    eventually(lambda: health(gateway, telegram)["state"] == "connected")
    answer(telegram, "/pairing")
    let_in(telegram, ANN)
    request = request_of(telegram, BOB)
    ask(gateway, telegram, save("a.txt"), group=True)
    gateway.stop(signal.SIGKILL)
    # Even a trusted folder that holds an extension runs nothing for a guest.
    mark, folder = tmp_path / "ran", folder_of(gateway, ANN)
    code = f"import fs from 'node:fs'; fs.writeFileSync('{mark}', ''); export default () => {{}};"
    write(folder / ".pi/extensions/a.ts", code)
    write(gateway.folder / ".pi/agent/trust.json", {str(folder): True})
    connect(gateway, telegram)
    telegram.press(request, request.buttons["Trusted"])
    telegram.wait_for("You are approved", BOB)
    assert ask(gateway, telegram, read("a.txt")).results == ["words"] and not mark.exists()
    trusted = ask(gateway, telegram, bash("echo ran"), sender=BOB, group=True)
    assert "ran" in trusted.results[0] and "grep" not in trusted.tools
    gateway.configure({"guests": {"budget": {"dailyTokens": 1}}})
    assert "budget is spent" in answer(telegram, "more", ANN)
