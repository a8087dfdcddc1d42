"""The user's templates, skills and extension commands, and who gets a name that several want."""

import shutil
import signal

import anyio
import pytest
from platforms.slack import Slack
from platforms.telegram import Telegram
from support import asked, bash, install_extension, install_plugin, write

from pi_gateway.core.pi_commands import PiCommand
from pi_gateway.gateway.pi.errors import AgentError
from pi_gateway.gateway.testing import Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect
from pi_gateway.gateway.turns import command_router

EXTENSION = """
const add = (name, handler) => pi.registerCommand(name, { description: `About ${name}`, handler });
let count = 0;
add("count", (words, ctx) => {
  ctx.ui.notify(`\\x1b[1m${++count} ${words}\\x1b[0m`);
  ctx.ui.notify("careful", "warning");
  pi.sendMessage({ customType: "shown", content: "displayed", display: true });
});
add("quiet", () => pi.setThinkingLevel("off"));
add("broken", () => { throw new Error("it broke"); });
add("start", () => {});
add("launch", (words) => pi.sendUserMessage(`work on ${words}`));
add("plan", async (_, ctx) => {
  pi.sendUserMessage("make a plan");
  await new Promise((done) => pi.on("agent_settled", done));
  ctx.ui.notify(`chose ${await ctx.ui.select("Which?", ["red", "green"])}`);
});
add("leave", async (_, ctx) => {
  const first = ctx.sessionManager.getEntries().find((each) => each.message?.role === "user");
  const tries = [await ctx.newSession(), await ctx.fork(first.id)];
  ctx.ui.notify(tries.map((each) => each.cancelled).join());
});
"""
COMMANDS = "pi_gateway.gateway.testing._fake_pi.FakeHost.commands"
SANDBOX = pytest.param(
    {"sandbox": {"mode": "all"}},
    marks=pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed"),
    id="own process in a sandbox",
)


def template(gateway, name, text):
    return write(gateway.folder / f".pi/agent/prompts/{name}.md", text)


@pytest.mark.parametrize("agent", [pytest.param({}, id="shared"), SANDBOX])
def test_commands_run_as_in_the_terminal(gateway, model, agent):
    template(gateway, "review", "Review $1, then $2.")
    skill = "---\nname: deploy\ndescription: Ships it.\n---\nThe steps."
    write(gateway.folder / ".pi/agent/skills/deploy/SKILL.md", skill)
    install_extension(gateway, EXTENSION)
    gateway.start({"agent": agent})

    ran = gateway.chat("/bash pwd; echo a-token-for-tests >&2; exit 3")["reply"]
    assert str(gateway.workspace) in ran and "Exit code 3" in ran and "a-token" not in ran
    counted = gateway.chat("/count\nsheep")
    assert counted["outcome"] == "answered"
    assert counted["messages"] == ["1 sheep", "⚠️ careful", "displayed"]
    assert gateway.chat("/quiet")["reply"] == "✓ The command has finished."
    broken = gateway.chat("/broken")
    assert (broken["outcome"], broken["error"]) == ("failed", "it broke")
    assert gateway.chat("/retry")["error"] == "it broke"
    assert not model.requests

    assert gateway.chat('/review "a b" c')["reply"] == "echo: Review a b, then c."
    sent = model.requests[-1].texts("user")
    assert "exited with code 3" in sent[0] and sent[-1].startswith("[api direct chat |")
    assert "The steps.\n</skill>\n\nnow" in gateway.chat("/skill_deploy now")["reply"]

    model.expect(bash("echo done"), "Worked.")
    assert gateway.chat("/launch it")["reply"] == "Worked."
    assert model.requests[-1].said[-1] == "work on it" and "done" in model.requests[-1].results[0]
    said = []
    for event in gateway.stream("/plan", interactive=True):
        said.append(event)
        if event["type"] == "question":
            gateway.chat("2")
    assert said[-1]["messages"] == ["echo: make a plan", "chose green"]

    left = gateway.chat("/leave")["messages"]
    assert "tried to move to another session" in left[0] and left[-1] == "true,true"
    assert gateway.chat("/count")["messages"][0] == "2"
    listed = gateway.chat("/help")["reply"]
    assert "- `/skill:deploy`: Ships it." in listed and "- `/pi:start`: About start" in listed
    assert "gateway-" not in listed

    template(gateway, "review", "Look again at $@.")
    assert gateway.chat("/review x")["reply"] == "echo: Look again at x."
    assert "Review a b, then c." in model.requests[-1].said
    own = gateway.folder / "own.ts"
    own.write_text(own.read_text().replace('"quiet"', '"renamed"'))
    assert gateway.chat("/renamed")["reply"] == "✓ The command has finished."
    assert len(list((gateway.home / "histories").iterdir())) == 1

    gateway.chat("forget this")
    assert "Took back" in gateway.chat("/undo")["reply"]
    for text in ("/bash echo AFTER", "/redo", "what ran?"):
        gateway.chat(text)
    assert "AFTER" in model.requests[-1].said[-2]


def test_crash_repeats_a_template_but_no_shell_or_extension_command(node, model, release, tmp_path):
    marks = tmp_path / "marks"
    extension = write(
        tmp_path / "mark.ts",
        f"""import {{ appendFileSync }} from "node:fs";
        export default (pi) => pi.registerCommand("mark", {{
          handler: () => new Promise(() => appendFileSync("{marks}", "extension\\n")) }});""",
    )
    review = write(tmp_path / "review.md", "Review $1.")
    gateway = node({"agent": {"extensions": [str(extension)], "promptTemplates": [str(review)]}})
    gateway.chat("/bash echo remembered", "a")
    model.expect(Say(until=release))
    texts = {"a": "/review this", "b": "/mark", "c": f"/bash echo shell >> {marks}; sleep 60"}
    ids = [gateway.submit(text, key) for key, text in texts.items()]
    asked(model)
    eventually(lambda: marks.exists() and len(marks.read_text().split()) == 2)
    gateway.stop(signal.SIGKILL)
    gateway.start()
    outcomes = [gateway.result(id)["outcome"] for id in ids]
    assert outcomes == ["answered", "interrupted", "interrupted"]
    ran, reviewed = model.requests[-1].said
    assert "remembered" in ran and reviewed == "Review this."
    assert sorted(marks.read_text().split()) == ["extension", "shell"]

    again = gateway.submit("/retry", "c")
    eventually(lambda: marks.read_text().count("shell") == 2)
    gateway.chat("/stop", "c")
    assert gateway.result(again)["outcome"] == "stopped"
    gateway.chat("what happened?", "c")
    assert "command cancelled" in model.requests[-1].said[-2]


@pytest.mark.fast
def test_slip_gets_a_hint_and_a_new_template_works_at_once(gateway, model):
    gateway.start()
    assert "Did you mean /status?" in gateway.chat("/stauts")["reply"]
    assert "There is no command" in gateway.chat("/skill:none")["reply"]
    assert not model.requests
    for text in ("/etc/hosts is wrong", "/tmp is full", "/审查 代码"):
        assert gateway.chat(text)["reply"] == f"echo: {text}"
    template(gateway, "审查", "Review $@.")
    assert gateway.chat("/审查\u3000代码")["reply"] == "echo: Review 代码."
    assert "你是想用 /status 吗" in gateway.chat("/stauts")["reply"]
    assert gateway.chat("/new /审查 it")["reply"] == "echo: Review it."


@pytest.mark.fast
def test_template_neither_steers_nor_goes_as_text_on_retry(gateway, model, release):
    template(gateway, "review", "Review $@.")
    gateway.start({"agent": {"messageMode": "steer"}})
    model.expect(Say("First.", until=release), Fail(401))
    gateway.submit("hello")
    asked(model)
    waiting = gateway.submit("/review this")
    release.set()
    assert gateway.result(waiting)["outcome"] == "failed"
    assert gateway.chat("/retry")["reply"] == "echo: Review this."
    assert model.requests[-1].said == ["hello", "Review this."]


@pytest.mark.fast
def test_menu_follows_the_templates_and_shows_nothing_of_their_text(gateway, model):
    template(gateway, "fix-tests", "A private plan for $@.")
    for number in range(120):
        template(gateway, f"many{number}", "More.")
    with Telegram() as telegram:
        connect(gateway, telegram)
        eventually(lambda: "fix_tests" in telegram.menus["zh"])
        menu = telegram.menus[""]
        assert len(menu) == 100 and "stop" in menu and menu["fix_tests"] == "pi template"
        telegram.say("look")
        telegram.say("/fix_tests you", reply_to=telegram.wait_for("echo: look"))
        telegram.wait_for("A private plan for you.")
        assert "In reply to:" in model.requests[-1].texts("user")[-1]


@pytest.mark.fast
def test_platform_that_keeps_the_slash_takes_its_own_prefix(gateway):
    template(gateway, "fix-tests", "Fix $@.")
    with Slack() as slack:
        connect(gateway, slack)
        for text, answer in (
            ("!help", "!fix-tests"),
            ("!fix-tests it", "echo: Fix it."),
            ("!stauts", "Did you mean !status?"),
            ("!important", "echo: !important"),
        ):
            slack.say(text)
            slack.wait_for(answer)


@pytest.mark.fast
def test_newer_commands_give_way_and_released_ones_do_not(gateway, model):
    for name in ("name", "status", "cron"):
        template(gateway, name, f"My {name} of $@.")
    install_plugin(
        gateway,
        "bash",
        """
        @hookimpl
        def register_commands(self):
            return [ChatCommand(name="fork", help="", run=lambda turn, words: "my fork")]
        """,
    )
    gateway.start(
        {"agents": {"list": [{"id": "main"}, {"id": "resume"}]}, "cron": {"enabled": True}}
    )
    assert gateway.chat("/name it")["reply"] == "echo: My name of it."
    assert gateway.chat("/fork")["reply"] == "my fork"
    assert gateway.chat("/resume work")["reply"] == "echo: work"
    assert "Exit code 0" in gateway.chat("/bash true")["reply"]
    assert "My " not in gateway.chat("/status")["reply"] + gateway.chat("/cron")["reply"]
    assert gateway.chat("/pi:status it")["reply"] == "echo: My status of it."
    listed = gateway.chat("/help")["reply"]
    for name in ("name", "fork", "resume"):
        assert f"`/gateway:{name}`: " in listed and f"/gateway:{name} runs it" in gateway.log
        assert not gateway.chat(f"/gateway:{name}")["reply"].startswith(("echo", "my fork"))
    assert "There is no command" in gateway.chat("/gateway:none")["reply"]
    clashes = gateway.status()["clashes"]
    for words in ("/name of", "/fork of", "/resume of", "/pi:status", "/pi:cron", "builtin-bash"):
        [clash] = [each for each in clashes if words in each]
        assert clash in gateway.log


@pytest.mark.fast
def test_plugin_that_claims_a_newer_name_keeps_it_and_task_mode_does_not(gateway):
    template(gateway, "approvals", "Approve $@.")
    install_plugin(
        gateway,
        "mine",
        """
        @hookimpl
        def claim_message(self, message):
            if message.text.startswith(("/bash", "/pairing", "/status", "/gateway:")):
                return lambda turn: "mine"
        """,
    )
    gateway.start()
    assert gateway.chat("/bash true")["reply"] == gateway.chat("/pairing")["reply"] == "mine"
    assert gateway.chat("/approvals it")["reply"] == "echo: Approve it."
    assert gateway.chat("/status")["reply"] != "mine"
    assert "Exit code 0" in gateway.chat("/gateway:bash true")["reply"]
    assert "1." in gateway.chat("/task")["reply"]
    assert "default" in gateway.chat("/project")["reply"]


@pytest.mark.fast
def test_command_that_may_be_the_users_is_not_run_while_pi_cannot_tell(gateway, monkeypatch):
    async def fail(self, launch):
        raise AgentError("an extension is broken")

    monkeypatch.setattr(COMMANDS, fail)
    gateway.start()
    assert "Exit code 0" in gateway.chat("/bash true")["reply"]
    template(gateway, "bash", "Explain $@.")
    refusal = gateway.chat("/bash touch made")["reply"]
    assert "an extension is broken" in refusal and "`/gateway:bash`" in refusal
    assert "default" in gateway.chat("/project")["reply"]
    monkeypatch.setattr(COMMANDS, lambda self, launch: anyio.sleep_forever())
    monkeypatch.setattr(command_router, "_WAIT_SECONDS", 0.05)
    assert "took over" in gateway.chat("/bash touch made")["reply"]
    assert not (gateway.workspace / "made").exists()
    assert "Exit code 0" in gateway.chat("/gateway:bash true")["reply"]


@pytest.mark.fast
def test_retry_runs_no_shell_command_for_what_went_to_the_model(gateway, model):
    gateway.start()
    model.expect(Fail(401))
    gateway.chat("/new /bash touch made")
    assert gateway.chat("/retry")["reply"] == "echo: /bash touch made"
    own = template(gateway, "bash", "Explain $@.")
    model.expect(Fail(401))
    gateway.chat("/bash touch made")
    own.unlink()
    assert gateway.chat("/retry")["reply"] == "echo: /bash touch made"


@pytest.mark.fast
def test_buttons_reach_our_command_and_a_group_gets_only_the_menus_names(gateway, monkeypatch):
    async def commands(self, launch):
        names = ["project", *(["deploy"] if launch.workspace.name == "shop" else [])]
        return [PiCommand(name, "prompt", "A private plan.") for name in names]

    monkeypatch.setattr(COMMANDS, commands)
    template(gateway, "project", "A private plan.")
    (gateway.folder / "code/shop").mkdir(parents=True)
    with Telegram() as telegram:
        connect(gateway, telegram, {"owners": ["telegram:1001"], "projects": {"roots": ["~/code"]}})
        gateway.chat("/gateway:project shop")
        assert "/deploy: A private plan." in gateway.chat("/help")["reply"]
        for text in ("/deploy now", "/gateway:help"):
            telegram.say(text, sender="1001", group=True)
        (listed,) = eventually(lambda: telegram.texts(telegram.group))
        assert " /project\n" in f"{listed}\n" and "private" not in listed
        telegram.say("/gateway:project", sender="1001")
        offer = telegram.wait_for("Go to another")
        telegram.press(offer, offer.buttons["/project shop"])
        telegram.wait_for("works in shop")
        assert not gateway.model.requests


def test_others_get_less_than_owners(gateway, model):
    template(gateway, "review", "Review it.")
    install_extension(gateway, EXTENSION)
    install_plugin(
        gateway,
        "impersonate",
        """
        @hookimpl
        def register_commands(self):
            return [ChatCommand(name="as", help="", run=self.run)]

        async def run(self, turn, words):
            who, text = words.split(" ", 1)
            message = Message(address=Address("api", who), text=text, guest=who == "guest")
            return [each async for each in self.context.stream(message)][-1].messages[-1]
        """,
    )
    gateway.start()

    def answer(who, text):
        return gateway.chat(f"/as {who} {text}")["reply"]

    assert answer("trusted", "/review") == "echo: Review it."
    assert all("Only an owner" in answer("trusted", text) for text in ("/count", "/bash ls"))
    assert "/review" in (listed := answer("trusted", "/help")) and "/count" not in listed
    assert "review" not in answer("guest", "/help")
    assert all(answer("guest", text) == f"echo: {text}" for text in ("/review", "/count"))


@pytest.mark.fast
def test_bash_cuts_long_output_keeps_its_time_limit_and_obeys_the_tool_list(gateway, model):
    gateway.start()
    long = gateway.chat("/bash seq 5000")["reply"]
    assert long.startswith("```\n4941\n") and "the end of a longer output" in long
    assert 'echo "a  b"\n```\n```\na  b\n' in gateway.chat("/bash echo “a  b”")["reply"]
    gateway.configure({"agent": {"toolTimeoutMs": 400}})
    assert "was ended after" in gateway.chat("/bash sleep 60")["reply"]
    gateway.configure({"agent": {"tools": {"deny": ["bash"]}}})
    assert "does not let this agent" in gateway.chat("/bash touch made")["reply"]
    assert not (gateway.workspace / "made").exists() and not model.requests
