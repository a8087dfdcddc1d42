"""What the gateway does for every channel, seen through Telegram."""

import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import asked, bash, install_extension, install_plugin, of_type

from pi_gateway.gateway.testing import Call, Say, eventually
from pi_gateway.gateway.testing.conformance import PIXEL, connect, settle

APPROVE_BASH = {"agent": {"approvals": {"tools": ["bash"]}}}


@pytest.fixture
def transcriber():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            heard = self.path == "/v1/audio/transcriptions" and b"OggS words" in body
            allowed = self.headers["Authorization"] == "Bearer audio-key"
            self.send_response(200 if heard and allowed else 400)
            self.end_headers()
            self.wfile.write(
                json.dumps({"text": "明天提醒我"} if heard else {"error": "static"}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.mark.fast
def test_albums_and_split_pastes_are_one_turn_even_without_collect(gateway, telegram, model):
    connect(
        gateway,
        telegram,
        {"queue": {"mode": "individual"}, "agent": {"localModel": {"images": True}}},
    )
    model.expect("Three dots.", "A long paste.")
    for index in range(3):
        caption = {"text": "", "mention": False} if index else {"text": "these", "mention": True}
        telegram.say(**caption, group=True, file=("a.png", PIXEL), media_group_id="album")
    telegram.wait_for("Three dots.", telegram.group)
    assert str(model.requests[0].body).count("data:image/png") == 3
    telegram.say("x" * 4096)
    telegram.say("the rest")
    telegram.wait_for("A long paste.")
    assert [request.said[-1][-10:] for request in model.requests][1:] == ["x\nthe rest"]


def test_waiting_messages_merge_and_stay_merged_across_a_kill(gateway, telegram, model, release):
    connect(gateway, telegram)
    model.expect(Say("first", until=release), Say("", until=threading.Event()))
    telegram.say("one")
    asked(model)
    ids = [telegram.say(text) for text in ("two", "three", "/new", "four")]
    eventually(lambda: telegram.acknowledged(ids[-1]))
    release.set()
    asked(model, 2)
    gateway.stop(signal.SIGKILL)
    connect(gateway, telegram)
    telegram.wait_for("echo: four")
    assert telegram.texts() == ["first", "echo: two\nthree", "🆕 New conversation.", "echo: four"]
    assert gateway.result(f"telegram:4242:{telegram.person}:{ids[0]}")["outcome"] == "answered"


@pytest.mark.fast
def test_waiting_message_of_someone_who_lost_access_is_not_run(gateway, telegram, model, release):
    connect(gateway, telegram)
    model.expect(Say("first", until=release))
    telegram.say("one")
    asked(model)
    id = telegram.say("two")
    eventually(lambda: telegram.acknowledged(id))
    gateway.configure({"owners": [], "channels": {"telegram": {"allowFrom": []}}})
    release.set()
    telegram.wait_for("not admitted")
    assert len(model.requests) == 1


@pytest.mark.fast
def test_full_chat_is_told_and_a_deleted_preview_is_replaced(gateway, telegram, model, release):
    connect(gateway, telegram, {"queue": {"maxPerSession": 1}})
    model.expect(Say("working", until=release))
    telegram.say("one")
    telegram.wait_for("working").deleted = True
    telegram.say("two")
    telegram.say("three")
    telegram.wait_for("Not accepted")
    release.set()
    telegram.wait_for("echo: two")
    assert telegram.texts()[1:] == ["working", "echo: two"]


@pytest.mark.fast
def test_voice_note_is_transcribed_or_its_failure_told(gateway, telegram, transcriber):
    connect(
        gateway, telegram, {"media": {"audio": {"baseUrl": transcriber, "apiKey": "audio-key"}}}
    )
    telegram.say("", file=("v.ogg", b"OggS words"), voice=True)
    telegram.wait_for("echo: (voice note) 明天提醒我")
    telegram.say("", file=("v.ogg", b"OggS noise"), voice=True)
    assert "400" in telegram.wait_for("could not be taken in").text


@pytest.mark.fast
def test_plugins_own_transcriber_comes_before_the_built_in_one(gateway, telegram, transcriber):
    own = """
    @hookimpl
    async def register_services(self):
        class Reader(Transcriber):
            async def transcribe(self, settings, name, data):
                return f"{settings.language} {data.decode()}"

        return [Reader()]
    """
    install_plugin(gateway, "reader", own)
    connect(gateway, telegram, {"media": {"audio": {"baseUrl": transcriber, "language": "en"}}})
    telegram.say("", file=("v.ogg", b"OggS words"), voice=True)
    telegram.wait_for("echo: (voice note) en OggS words")
    gateway.configure({"plugins": {"disabled": ["reader", "transcription"]}})
    telegram.say("", file=("v.ogg", b"OggS words"), voice=True)
    telegram.wait_for("the transcription plugin is off")


@pytest.mark.fast
def test_only_regular_files_in_the_workspace_are_sent(gateway, telegram, model):
    connect(gateway, telegram)
    gateway.chat("make the workspace")
    (gateway.workspace / "link.txt").symlink_to(gateway.config_path)
    (gateway.workspace / "folder").mkdir()
    (gateway.workspace / "tall.png").write_bytes(PIXEL + b"too tall")
    os.mkfifo(gateway.workspace / "pipe")
    paths = ["link.txt", "../../store/gateway.db", str(gateway.config_path), "folder", "pipe"]
    calls = [Call("send_media", {"path": path}) for path in paths]
    model.expect(Say(calls=calls), "MEDIA:link.txt\n[NO_REPLY]\nMEDIA:tall.png")
    telegram.say("send them")
    eventually(lambda: len(telegram.shown()) == 2)
    assert [result.startswith("failed") for result in model.requests[-1].results] == [True] * 5
    assert "link.txt was not sent" in telegram.texts()[0]
    assert telegram.shown()[1].file[0] == "tall.png"


@pytest.mark.fast
def test_approval_goes_to_the_owner_frees_the_worker_and_times_out(gateway, telegram, model):
    guest = telegram.stranger
    keys = {"owners": ["telegram:1001"], "channels": {"telegram": {"allowFrom": [guest]}}}
    connect(gateway, telegram, keys | {"agent": APPROVE_BASH["agent"] | {"pool": {"max": 1}}})
    telegram.say("I am the owner")
    telegram.wait_for("echo")
    model.expect(bash("touch one"))
    telegram.say("please", sender=guest)
    assert guest in telegram.wait_for("touch one").text
    assert gateway.chat("another chat goes on")["outcome"] == "answered"
    telegram.say("1", sender=guest)
    telegram.say("是")
    telegram.wait_for("echo: 1", guest)
    assert (gateway.workspace / "one").exists()
    gateway.configure({"agent": {"approvals": {"timeoutMs": 300}}})
    model.expect(bash("touch two"), "Not allowed.")
    telegram.say("again", sender=guest)
    telegram.wait_for("Not allowed.", guest)
    assert "in time" in model.requests[-1].results[0] and not (gateway.workspace / "two").exists()
    telegram.wait_for("→ no answer")
    gateway.configure({"agent": {"approvals": {"timeoutMs": 60_000}}})
    model.expect(bash("touch three"))
    telegram.say("once more", sender=guest)
    telegram.wait_for("touch three")
    settle_outbox(gateway)
    telegram.say("yes")
    telegram.wait_for("earlier question")
    assert not (gateway.workspace / "three").exists()


def test_extension_dialogs_become_questions_and_stop_ends_them(gateway, telegram, model):
    install_extension(
        gateway,
        """
        pi.on("session_start", async (_, ctx) => { await ctx.ui.confirm("at start", "?"); });
        pi.on("input", async (event, ctx) => {
          const many = Array.from({ length: 101 }, (_, n) => `size ${n}`);
          const answers = [await ctx.ui.confirm("Sure?", "really"),
            await ctx.ui.select("Size?", many), await ctx.ui.input("Name?")];
          return { action: "transform", text: JSON.stringify(answers) };
        });
        """,
    )
    connect(gateway, telegram)
    model.script = lambda request: request.texts("user")[-1]
    telegram.say("go")
    sure = telegram.wait_for("Sure?")
    telegram.press(sure, sure.buttons["Yes"])
    assert not telegram.wait_for("101. size 100").buttons
    settle_outbox(gateway)
    telegram.say("3")
    telegram.wait_for("Name?")
    settle_outbox(gateway)
    telegram.say("小明")
    telegram.wait_for('[true,"size 2","小明"]')
    telegram.say("again")
    eventually(lambda: telegram.shown()[-1].buttons)
    telegram.say("/stop")
    settle(gateway)
    assert gateway.chat("nobody to ask")["reply"] == "[false,null,null]"


def settle_outbox(gateway):
    eventually(lambda: not gateway.status()["outbox"]["waiting"])


@pytest.mark.fast
def test_api_client_sees_and_answers_an_approval(gateway, model):
    model.expect(bash("touch ran"), "Done.")
    events = []
    for event in gateway.start(APPROVE_BASH).stream("go", id="m"):
        events.append(event)
        if event["type"] == "question":
            assert gateway.http.get("/api/messages/m").json()["question"]["options"] == [
                "Yes",
                "No",
                "For this session",
                "Always",
            ]
            assert gateway.chat("yes")["outcome"] == "silent"
    assert "touch ran" in of_type(events, "question")[0]["text"]
    assert events[-1]["messages"] == ["Done."] and (gateway.workspace / "ran").exists()


@pytest.mark.fast
def test_send_and_pairing_from_the_command_line(gateway, telegram):
    connect(gateway, telegram)
    assert (
        gateway.cli("send", "--to", "telegram:1001", "--message", "**hi**").stdout == "Delivered.\n"
    )
    assert telegram.texts() == ["hi"]
    assert "not enabled" in gateway.cli("send", "--to", "slack:1", "--message", "x").stderr
    assert "chat not found" in gateway.cli("send", "--to", "telegram:x", "--message", "x").stderr
    assert "1 undeliverable" in gateway.cli("status").stdout
    assert gateway.cli("outbox", "drop").stdout == "Dropped 1.\n"
    telegram.say("你好", sender=telegram.stranger)
    code = telegram.wait_for("配对码", telegram.stranger).text.split()[-1]
    assert code in gateway.cli("pairing", "list").stdout
    assert gateway.cli("pairing", "approve", "WRONG").returncode == 1
    gateway.cli("pairing", "approve", code.lower(), "--owner")
    assert "telegram:2002" in gateway.config_path.read_text()
    gateway.stop()
    assert gateway.cli("pairing", "revoke", "telegram:2002").returncode == 0
    assert "2002" not in gateway.config_path.read_text() + gateway.cli("pairing", "list").stdout


@pytest.mark.fast
def test_open_channel_draws_a_warning_unless_bash_needs_a_yes(gateway, telegram):
    gateway.configure({"channels": {"telegram": telegram.config() | {"dmPolicy": "open"}}})
    assert "ANYONE can run commands" in gateway.cli("config", "check").stderr
    gateway.configure(APPROVE_BASH)
    assert gateway.cli("config", "check").stderr == ""
    assert "## Chat Formatting" in gateway.cli("prompt").stdout


@pytest.mark.fast
def test_plugin_without_its_extra_names_the_command(gateway):
    (folder := gateway.home / "plugins").mkdir(parents=True)
    (folder / "heavy.py").write_text(
        "from pi_gateway.core import *\n"
        "plugin = Plugin(id='heavy', settings=PluginSettings, create=print, extra='absent[sdk]')"
    )
    done = gateway.cli("config", "check")
    assert done.returncode == 78 and "-m pip install 'absent[sdk]'" in done.stderr
