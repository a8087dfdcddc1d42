"""What the gateway is given for the things that people do in Slack."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms import slack_client
from platforms.slack import Slack, part, rich_text, run, shared, table
from platforms.slack_client import DIRECT, heard, listening, until
from platforms.slack_types import WrongPayload, check_call, check_message

from pi_gateway.core import Address, Outgoing
from pi_gateway.plugins.slack import listener
from pi_gateway.plugins.slack.content import content_of
from pi_gateway.plugins.slack.events import as_command

pytestmark = pytest.mark.anyio

platform, storage, channel = slack_client.platform, slack_client.storage, slack_client.channel

ANN = {"type": "user", "user_id": "UANN"}
PERMALINK = "https://team.slack.com/archives/C0ELSEWHERE/p1000001"


def words(**message):
    check_message({"type": "message", "ts": "1.000001"} | message)
    return content_of(message, lambda id: {"UBOT": "", "UANN": "Ann | &lt;"}.get(id, id)).text


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("<@UBOT> ask <@UANN> or <@UNEW>", "ask @Ann | &lt; or @UNEW"),
        ("<#C1|general> <!here> <!subteam^S1|@ops>", "#general @here @ops"),
        ("<http://setup.py|setup.py> <mailto:a@b.c|a@b.c>", "setup.py a@b.c"),
        ("<https://a.b/?c&amp;d|docs> <https://e.f>", "docs (https://a.b/?c&d) https://e.f"),
        ("&lt;@UBOT&gt; &amp;lt; &copy;", "<@UBOT> &lt; &copy;"),
        ("~Tuesday~ cp ~/a ~/b `~x~` ~5 or ~6", "~~Tuesday~~ cp ~/a ~/b `~x~` ~5 or ~6"),
    ],
)
def test_text_reads_as_it_was_written(raw, expected):
    assert words(text=raw) == expected


def test_rich_text_keeps_its_styles_lists_quotes_code_and_names():
    block = rich_text(
        part(run("not ", "strike"), run("Monday ", "strike", "bold"), run("a`b", "code"), "\n"),
        part(part(ANN), part("2*3 <@UANN>"), kind="list", style="ordered", offset=2),
        part(part("inner"), kind="list", style="bullet", indent=1),
        part("one\ntwo", kind="quote"),
        part("```\n", {"type": "link", "url": "http://a.py", "text": "a.py"}, kind="preformatted"),
        part(
            {"type": "channel", "channel_id": "C1"},
            {"type": "usergroup", "usergroup_id": "S1"},
            {"type": "broadcast", "range": "here"},
            {"type": "emoji", "name": "tada"},
            {"type": "date", "timestamp": 1, "format": "{date}", "fallback": " 1 May "},
            {"type": "link", "url": "https://a.b/?c|d", "text": "docs"},
        ),
    )
    assert words(text="<#C1|general> <!subteam^S1|@ops>", blocks=[block]).split("\n") == [
        "~~not *Monday*~~ `` a`b ``",
        "3. @Ann | &lt;",
        "4. 2*3 <@UANN>",
        "    - inner",
        *("> one", "> two", ""),
        *("````", "```", "a.py", "````"),
        "#general@ops@here:tada: 1 May docs (https://a.b/?c|d)",
    ]


def test_pasted_table_keeps_every_cell_in_its_column():
    pasted = table([["a"], ["", "x|y\nz"]])
    pasted["blocks"][0]["rows"] += [
        [rich_text(part(ANN)), {"type": "raw_number", "value": 1.5, "text": "1,50"}]
    ]
    expected = "| a |  |\n|---|---|\n|  | x\\|y<br>z |\n| @Ann \\| &lt; | 1,50 |"
    assert words(text="", attachments=[pasted]) == words(blocks=pasted["blocks"]) == expected


def test_alert_is_read_from_its_blocks_and_attachments_but_a_links_preview_is_not():
    button = {
        "type": "button",
        "text": {"type": "plain_text", "text": "Runbook"},
        "url": "http://r",
    }
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "Disk full"}},
        {"type": "divider"},
        {"type": "section", "text": mrkdwn("on <http://db|db1>"), "fields": [mrkdwn("98%")]},
        {"type": "actions", "elements": [button]},
        {"type": "image", "image_url": "http://g", "alt_text": "graph"},
    ]
    attachments = [
        {"title": "FIRING", "title_link": "http://a", "fields": [{"title": "Host", "value": "db"}]},
        {"fallback": "Only this"},
        {"from_url": "http://page", "text": "Words of a web page"},
    ]
    assert words(text="", blocks=blocks, attachments=attachments).split("\n\n") == [
        *("Disk full", "on db1 (http://db)\n98%", "Runbook (http://r)"),
        *("(picture: graph (http://g))", "FIRING (http://a)\nHost: db", "Only this"),
    ]


KEYS = ["type", "text", "elements", "blocks", "attachments", "rows", "files", "id", "style", "url"]
KINDS = ["rich_text", "rich_text_section", "rich_text_list", "table", "mrkdwn", "image", "new"]
anything = st.recursive(
    st.none() | st.integers() | st.sampled_from(KINDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@given(st.sampled_from(["blocks", "attachments", "files"]), st.lists(anything, max_size=2))
def test_message_of_any_shape_gives_some_words(key, value):
    assert content_of({"text": "hello", key: value}, str).text


def test_unknown_or_broken_parts_leave_a_note_and_cost_no_words_or_files():
    for block in ({"type": "new"}, rich_text(part("hello", {"type": "new"})), {"type": "table"}):
        content = content_of({"text": "hello", "blocks": [block], "files": [{"id": "F1"}]}, str)
        assert content.text.startswith("hello") and "cannot be read" in content.text
        assert content.files


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("*!stop* all", "/stop all"),
        ("`!stop all`", "/stop all"),
        ("!stop\xa0all", "/stop\xa0all"),
        ("`!stop` ends a turn", ""),
        ("~~!stop~~", ""),
    ],
)
def test_styled_command_is_a_command_unless_it_is_talked_about(text, command):
    assert as_command(text, {"stop"}) == command


async def test_forward_has_its_author_and_files_and_is_neither_command_nor_mention(
    channel, platform
):
    file = platform.keep("plan.txt", b"plan")
    async with listening(channel, platform) as link:
        command = shared("Bo", "!stop") | {"text": f"!stop <@{platform.bot}>"}
        forwards = [command, shared("Marta", "", files=[file])]
        await heard(platform, platform.say("", group=True, attachments=forwards))
    (got,) = link.received
    assert (got.text, got.addressed, got.partial, got.attachments) == ("", False, True, ())
    assert [(q.kind, q.author, q.text, [f.name for f in q.attachments]) for q in got.quoted] == [
        ("forward", "Bo", "!stop", []),
        ("forward", "Marta", "", ["plan.txt"]),
    ]


def test_forward_inside_a_forward_keeps_its_author_and_files():
    outer = shared("Bo", "look")
    inner = shared("Cy", "the plan", files=[{"id": "F1"}])
    outer["message_blocks"][0]["message"]["attachments"] = [inner]
    check_message(message := {"type": "message", "ts": "1.000001", "attachments": [outer]})
    (got,) = content_of(message, str).shared
    assert (got.author, got.text) == ("Bo", "look\n(forwarded from Cy) the plan")
    assert got.files == ({"id": "F1"},)


def times_read(platform, id):
    return sum(m == "conversations.replies" and f["ts"] == id for m, f in platform.calls)


@pytest.mark.parametrize("in_thread", [False, True])
async def test_pasted_link_to_a_message_waits_for_its_preview(channel, platform, in_thread):
    async with listening(channel, platform) as link:
        thread = platform.thread if in_thread else ""
        id = platform.say(f"why {PERMALINK}", group=True, mention=True, thread=thread)
        await until(lambda: times_read(platform, id))
        platform.change(id, attachments=[shared("Bo", "Disk full", is_share=False)])
        await until(lambda: any(each.id == id for each in link.received))
    got = next(each for each in link.received if each.id == id)
    assert got.text == f"why {PERMALINK}"
    assert [(q.author, q.text) for q in got.quoted if q.kind == "forward"] == [("Bo", "Disk full")]


async def test_link_arrives_without_a_preview_that_never_comes(channel, platform, monkeypatch):
    platform.faults["conversations.history"] = "access_denied"  # Catching up would race with this.
    async with listening(channel, platform) as link:
        await heard(platform, overheard := platform.say(PERMALINK, group=True))
        platform.faults["conversations.replies"] = "ratelimited"
        await heard(platform, platform.say(PERMALINK))
        del platform.faults["conversations.replies"]
        monkeypatch.setattr(listener, "_LOOK_UP_SECONDS", 0.5)
        await heard(platform, platform.say(PERMALINK))
    assert link.texts == [PERMALINK] * 3
    assert not times_read(platform, overheard)


async def test_thread_head_is_fetched_once_and_again_after_a_change(channel, platform):
    async def head_now():
        await heard(platform, platform.say("why?", group=True, thread=alert))
        (head,) = link.received[-1].quoted
        return head.id, head.author, head.text

    app = {"subtype": "bot_message", "bot_id": "B1", "username": "Grafana"}
    alert = platform.say("", group=True, attachments=[{"text": "Disk full"}], **app)
    async with listening(channel, platform) as link:
        platform.faults["conversations.replies"] = "ratelimited"
        assert await head_now() == (alert, "", "")
        platform.faults.clear()
        assert await head_now() == await head_now() == (alert, "Grafana", "Disk full")
        asked = [f for method, f in platform.calls if method == "conversations.replies"]
        assert sum(each["limit"] == "1" for each in asked) == 2
        platform.change(alert, attachments=[{"text": "Resolved"}])
        assert await head_now() == (alert, "Grafana", "Resolved")
        platform.delete_said(alert)
        assert await head_now() == (alert, "", "")
    assert link.deletions == [(Address("slack", platform.group), alert)]
    assert set(link.texts) == {"why?"}


async def test_only_a_persons_own_change_is_an_edit(channel, platform):
    async with listening(channel, platform) as link:
        id = platform.say("see this", group=True, mention=True)
        platform.change(id, attachments=[{"from_url": "http://page", "text": "A preview"}])
        platform.change(id, reply_count=1, thread_ts=id)
        ours = Outgoing(to=DIRECT, text="hi", key="")
        await channel.edit(await channel.send(ours), Outgoing(to=DIRECT, text="ho", key=""))
        platform.edit_said(id, "see that", mention=True)
        await heard(platform, id)
    # Catching up after the connection may find the edit as well.
    assert {(m.id, m.text, m.edited, m.sender.address.thread) for m in link.received} == {
        (id, "see this", False, ""),
        (id, "see that", True, ""),
    }


async def test_editing_an_old_message_runs_it_only_if_that_adds_the_mention(channel, platform):
    asked, overheard = (platform.say("deploy", group=True, mention=m) for m in (True, False))
    platform.faults["conversations.history"] = "access_denied"  # As if too old to catch up on.
    async with listening(channel, platform) as link:
        for id in (asked, overheard):
            platform.edit_said(id, "deploy it", mention=True)
        await heard(platform, platform.say("last"))
    assert [m.id for m in link.received if not m.edited][:-1] == [overheard]


async def test_edit_made_while_away_is_caught_up_and_unlisted_chats_are_not_read(channel, platform):
    platform.history["G0UNLISTED"] = []
    platform.history[platform.group] = platform.history.pop(platform.group)  # Listed last.
    async with listening(channel, platform):
        pass
    await until(lambda: not platform.sockets)
    platform.edit_said(platform.thread, "A better topic")
    async with listening(channel, platform) as link:
        await until(lambda: link.received)
    assert [(m.text, m.edited) for m in link.received] == [("A better topic", True)]
    assert "G0UNLISTED" not in str(platform.calls)


async def test_files_from_shared_channels_get_their_names_and_lost_ones_a_note(channel, platform):
    clip = platform.keep("clip.m4a", b"sound", subtype="slack_audio")
    files = [
        {"id": clip["id"], "file_access": "check_file_info"},
        {"id": "F0", "mode": "tombstone"},
    ]
    async with listening(channel, platform) as link:
        await heard(platform, platform.say("", files=files))
        await heard(platform, platform.say("", mention=True))
    (file,) = link.received[0].attachments
    assert (file.name, file.size, file.voice) == ("clip.m4a", 5, True)
    assert link.texts == ["(a file that Slack no longer has)", "(only a mention)"]


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        ("chat.post", {}),
        ("chat.update", {"channel": "C1"}),
        ("chat.delete", {"channel": "C1", "ts": "1", "thread": "2"}),
        ("chat.postMessage", {"channel": "C1", "blocks": '[{"type": "markdown", "text": ""}]'}),
        ("chat.postMessage", {"channel": "C1", "blocks": '[{"type": "table", "rows": [[{}]]}]'}),
    ],
)
def test_slacks_types_refuse_a_wrong_call(method, fields):
    with pytest.raises(WrongPayload):
        check_call(method, fields)


def test_wrong_payload_fails_the_test_that_sent_it():
    with pytest.raises(AssertionError, match=r"thread_id.*struck"), Slack() as slack:
        slack.say("hi", thread_id="1")
        slack.say("hi", blocks=[rich_text(part(run("hi", "struck")))])
