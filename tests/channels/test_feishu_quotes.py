"""What comes with a Feishu message: what it replies to or forwards, and its edits."""

from contextlib import aclosing
from dataclasses import replace

import pytest
from platforms.feishu import NAMES, Feishu
from platforms.feishu_cards import ApiError
from platforms.feishu_link import DIRECT, channel_for, listening, outgoing, until
from platforms.feishu_people import GROUP_ALL

from pi_gateway.core import Address, OutgoingFile, Quoted

pytestmark = pytest.mark.anyio

GROUP = Address("feishu", Feishu.group)
LINES = [("Marta", "Paid?"), ("Bo", "yes")]
ALERT = (
    "interactive",
    {"schema": "2.0", "body": {"elements": [{"tag": "markdown", "content": "Down"}]}},
)


@pytest.fixture
def platform(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Feishu() as feishu:
        yield feishu


@pytest.fixture
async def channel(platform):
    async with channel_for(platform) as channel:
        yield channel


def lines(incoming):
    return [(each.author, each.text) for each in incoming.quoted]


async def content_of(channel, attachment):
    async with aclosing(channel.download(attachment)) as chunks:
        return b"".join([chunk async for chunk in chunks])


async def test_file_in_a_group_is_handed_over_by_replying_to_it(platform, channel):
    platform.scopes.remove(NAMES)
    async with listening(channel) as link:
        file = platform.say("", group=True, file=("a.txt", b"figures"))
        got = await link.got(platform.say("", group=True, mention=True, reply_to=file))
    (quoted,) = got.quoted
    assert (got.text, got.attachments, quoted.author) == ("(only a mention)", (), "Person")
    assert await content_of(channel, *quoted.attachments) == b"figures"
    assert platform.calls.count("user") == 1


async def test_reply_to_a_file_of_the_bots_comes_with_that_file(platform, channel):
    file = OutgoingFile(to=DIRECT, key="k", name="b.csv", mime_type="text/csv", data=b"1,2")
    sent = await channel.send_file(file)
    async with listening(channel) as link:
        (quoted,) = (await link.got(platform.say("and this one?", reply_to=sent))).quoted
    assert await content_of(channel, *quoted.attachments) == b"1,2"


async def test_video_that_fails_as_a_file_is_fetched_as_media(platform, channel):
    async with listening(channel) as link:
        video = await link.got(platform.say("", file=("IMG_1.MOV", b"frames")))
        text = await link.got(platform.say("", file=("a.txt", b"words")))
    platform.errors["resource"] = ApiError(2200, "Internal Error", 500)
    with pytest.raises(ConnectionError):  # Which has the gateway try again.
        await content_of(channel, *text.attachments)
    platform.videos_fail_as_files = True
    assert await content_of(channel, *video.attachments) == b"frames"


async def test_reply_to_an_alert_has_its_words_and_its_app(platform, channel):
    alert = platform.write("", group=True, sender="cli_grafana", content=ALERT)
    async with listening(channel) as link:
        got = await link.got(platform.say("why?", group=True, mention=True, reply_to=alert))
    assert got.quoted == (Quoted(id=alert, author="Grafana", text="Down"),)


async def test_threads_head_comes_with_every_message_and_is_fetched_once(platform, channel):
    head = platform.bundle(LINES, group=True, held=True)
    async with listening(channel) as link:
        said = [platform.say(text, group=True, thread=head) for text in "ab"]
        (first,), (second,) = [(await link.got(id)).quoted for id in said]
    text = "(forwarded)\nMarta: Paid?\nBo: yes"
    assert first == second == Quoted(kind="thread", id=head, author="Person", text=text)
    assert platform.calls.count("get") == 1


async def test_reply_to_a_streamed_answer_has_its_last_words_for_no_call(platform, channel):
    answer = await channel.send(outgoing("One", GROUP, draft=True))
    await channel.edit(answer, outgoing("One, two.", GROUP))
    async with listening(channel) as link:
        got = await link.got(platform.say("why?", group=True, reply_to=answer))
    assert got.addressed and got.quoted == (Quoted(id=answer, text="One, two."),)
    assert "get" not in platform.calls


async def test_reply_to_the_bot_survives_a_restart_and_a_failed_look_up(platform, channel):
    platform.hub.retry_seconds = 0.5
    async with channel_for(platform) as earlier:
        answer = await earlier.send(outgoing("1 < 2", GROUP))
    platform.errors["get"] = ApiError(99991400, "request trigger frequency limit", 429)
    async with listening(channel) as link:
        got = await link.got(platform.say("why?", group=True, reply_to=answer))
    assert got.addressed and got.quoted == (Quoted(id=answer, text="1 < 2"),)


async def test_agent_and_log_are_told_why_a_quote_is_missing(platform, channel, caplog):
    platform.scopes.remove(GROUP_ALL)
    async with listening(channel) as link:
        hidden, recalled = platform.say("the plan", group=True), platform.write("oops")
        platform.records[recalled].recalled = True
        first = await link.got(platform.say("ok?", group=True, mention=True, reply_to=hidden))
        second = await link.got(platform.say("ok?", reply_to=recalled))
    assert link.received == [first, second], "without the scope, only mentions arrive"
    assert f"lacks the permission {GROUP_ALL})" in first.quoted[0].text
    assert "recalled" in second.quoted[0].text and f"need scope: {GROUP_ALL}" in caplog.text


@pytest.mark.parametrize("is_awkward", [False, True])
async def test_bundle_has_every_line_author_file_and_card(platform, channel, is_awkward):
    platform.bundles_fail_as_sent, platform.tells_names = is_awkward, not is_awkward
    file = "file", {"file_key": platform._keep("file", ("a.txt", b"sums")), "file_name": "a.txt"}
    inner = [("Bo", "/stop"), ("Al", file)]
    async with listening(channel) as link:
        got = await link.got(platform.bundle([*LINES, ("Marta", inner), ("cli_ci", ALERT)]))
    app = "cli_ci" if is_awkward else "Ci"
    assert lines(got) == [*LINES, ("Bo", "/stop"), ("Al", ""), (app, "Down")]
    assert (got.text, got.partial, {each.kind for each in got.quoted}) == ("", True, {"forward"})
    assert await content_of(channel, *got.quoted[3].attachments) == b"sums"


async def test_bundle_is_given_once_whether_it_or_its_comment_comes_first(platform, channel):
    async with listening(channel) as link:
        for step in (1, -1):
            bundle = platform.bundle(LINES, held=True)
            for id in [bundle, platform.write("who?", reply_to=bundle)][::step]:
                platform.redeliver(id)
        later = platform.write("and now?", reply_to=bundle)
        platform.records[later].time = str(int(platform.records[later].time) + 60_000)
        platform.redeliver(later)
        await link.got(later)
    given = [(each.text, lines(each)) for each in link.received]
    assert given == [("", LINES), ("who?", []), ("who?", LINES), ("and now?", LINES)]


async def test_mention_under_an_overheard_bundle_brings_its_lines(platform, channel):
    async with listening(channel) as link:
        bundle = platform.bundle(LINES, group=True)
        got = await link.got(platform.say("who?", group=True, mention=True, reply_to=bundle))
    assert lines(got) == LINES


async def test_forward_that_cannot_be_fetched_is_still_handed_over(platform, channel):
    async with listening(channel) as link:
        for say, text in [
            (lambda: platform.bundle(LINES), "cannot be read"),
            (lambda: platform.say("", content=ALERT), "Down"),
        ]:
            platform.errors["get"] = ApiError(230050, "The message is invisible to the operator.")
            got = await link.got(say())
            assert (got.text, got.quoted[0].kind) == ("", "forward") and text in got.quoted[0].text


async def test_strangers_message_costs_no_look_up(platform, channel):
    async with listening(channel) as link:
        await link.got(platform.bundle(LINES, sender=platform.stranger, reply_to=platform.thread))
        await link.got(
            platform.say("", sender=platform.stranger, content=("share_chat", {"chat_id": "oc_x"}))
        )
    assert not {"get", "chat"} & set(platform.calls)


async def test_shared_person_and_group_are_named(platform, channel):
    async with listening(channel) as link:
        person = await link.got(platform.say("", content=("share_user", {"user_id": "ou_bo"})))
        group = await link.got(platform.say("", content=("share_chat", {"chat_id": GROUP.chat})))
    assert person.text == "(shared contact: Bo; ou_bo)"
    assert group.text == "(shared group: Team; oc_group)"


@pytest.mark.parametrize("only_id", [False, True])
async def test_edit_is_the_whole_new_message(platform, channel, only_id):
    async with listening(channel) as link:
        old = await link.got(platform.say("a", group=True, mention=True, thread=platform.thread))
        platform.edit_said(old.id, "b\nc", only_id=only_id)
        new = await until(lambda: link.received[1:])
    assert new == [replace(old, text="b\nc", edited=True)]


async def test_edit_of_the_bots_own_card_is_passed_over_for_no_call(platform, channel):
    own = await channel.send(outgoing("a"))
    async with listening(channel) as link:
        platform.hub.push("im.message.updated_v1", {"message": {"message_id": own}})
        await link.got(platform.say("hello"))
    assert len(link.received) == 1 and "get" not in platform.calls


async def test_recall_never_overtakes_its_message(platform, channel):
    async with listening(channel) as link:
        async with link.storing:
            platform.delete_said(id := platform.say("oops"))
            await until(lambda: link.storing.statistics().tasks_waiting)
            press = platform.hub.push("card.action.trigger", {}, retried=False)
            await until(lambda: press.code)  # It came after the recall, over the same socket.
            assert not link.deletions
        await until(lambda: link.deletions == [(DIRECT, id)])
