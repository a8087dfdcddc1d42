"""What the Discord channel makes of each kind of message, edit and deletion."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms.discord import Discord, user
from platforms.discord_bot import Bot, until
from platforms.discord_types import filled

from pi_gateway.core import Attachment, Quoted, Refused
from pi_gateway.gateway.testing.conformance import PIXEL, connect
from pi_gateway.plugins.discord import backlog
from pi_gateway.plugins.discord.content import text_of

ANNA = user("42", "anna", global_name="安娜")
MONITOR = user("43", "Monitor", bot=True)


@pytest.fixture
def platform(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("platforms.discord.BUCKET_CALLS", 100)
    with Discord() as discord:
        yield discord


@pytest.fixture
async def bot(platform):
    async with Bot(platform, guilds={platform.guild: {}}) as bot:
        yield bot


async def all_heard(platform, bot):
    """What has been passed on since this was last asked."""
    platform.say("the end")
    await bot.heard("the end")
    (*heard, _), bot.received = bot.received, []
    return heard


async def content_of(bot, attachments):
    return [
        (each.name, b"".join([chunk async for chunk in bot.channel.download(each)]))
        for each in attachments
    ]


@pytest.mark.anyio
async def test_only_what_people_wrote_is_passed_on_and_in_words(platform, bot):
    platform.roles.append(on_call := filled("role.Role", id="44", name="on call"))
    answers = [{"text": "pizza"}, {"emoji": {"id": None, "name": "🍣"}}]
    poll = filled("poll.Poll", question={"text": "Lunch?"})
    poll["answers"] = [{"answer_id": n, "poll_media": each} for n, each in enumerate(answers)]
    tokens = f"<@42> <@&44> <#{platform.group}> <#9> <:wave:77> <t:1800000000:R> `<@42>`"
    async with bot.listening():
        platform.events.dispatch("INTERACTION_CREATE", {"type": 2}, unchecked=True)
        platform.say("unreadable", author=None, unchecked=True)
        platform.say("a bot", author=MONITOR)
        platform.say("a webhook", webhook_id="1")
        platform.say("a thread's name", type=18)
        platform.say(f"<@&{platform.role}> by role", group=True, mention_roles=[platform.role])
        platform.say(tokens, group=True, mentions=[ANNA], mention_roles=["44"])
        platform.say("", group=True, mention=True)
        platform.say("hi", sticker_items=[{"id": "1", "name": "Wave", "format_type": 1}])
        platform.say("", poll=poll)
        platform.say("", activity={"type": 3, "party_id": "spotify:1"})
        platform.say("from the future", type=250, unchecked=True)
        platform.say("odd", group=True, mention=True, attachments=[{}], unchecked=True)
        heard = await all_heard(platform, bot)
        on_call["name"] = "on duty"
        platform.events.dispatch("GUILD_ROLE_UPDATE", {"guild_id": platform.guild, "role": on_call})
        platform.say("<@&44>", group=True, mention_roles=["44"])
        await bot.heard("@on duty")
    assert [(each.text, each.addressed) for each in heard] == [
        ("by role", True),
        ("@安娜 @on call #general <#9> :wave: 2027-01-15 08:00 UTC `<@42>`", False),
        ("(only a mention)", True),
        ("hi\n(sticker Wave)", False),
        ("(poll: Lunch? Options: pizza; 🍣)", False),
        ("(a message that cannot be read here)", False),
        ("from the future", False),
        (f"<@{platform.bot['id']}> odd\n(the rest of this message cannot be read here)", True),
    ]
    assert (heard[0].sender.address.chat, heard[0].sender.within) == (
        platform.group,
        (platform.guild,),
    )


@pytest.mark.anyio
async def test_reply_to_an_alert_carries_its_embeds_components_and_pictures(platform, bot):
    _, graph = platform.hosted("graph.png", PIXEL)
    embed = {
        "title": "Disk full",
        "url": "https://status.test/1",
        "description": "99% used",
        "fields": [{"name": "Host", "value": "db1"}],
        "footer": {"text": "since noon"},
        "image": {"url": f"{platform.url}/the-authors-choice", "proxy_url": graph},
    }
    unproxied = {"image": {"url": f"{platform.url}/the-authors-choice"}}
    id, url = platform.hosted("build.log", b"error")
    log = filled("components.UnfurledMediaItem", url=url, attachment_id=id)
    link = {"type": 2, "style": 5, "label": "Open", "url": "https://ci.test/2"}
    section = {"type": 9, "components": [{"type": 10, "content": "Failed"}], "accessory": link}
    container = {"type": 17, "components": [section, {"type": 14}, {"type": 13, "file": log}]}
    async with bot.listening():
        for alert in ({"embeds": [embed, unproxied]}, {"components": [container]}):
            platform.say_in_reply("why?", platform.say("", group=True, author=MONITOR, **alert))
        (first,), (second,) = (each.quoted for each in await all_heard(platform, bot))
    assert first.author == second.author == "Monitor"
    assert first.text == "[Disk full](https://status.test/1)\n99% used\nHost: db1\nsince noon"
    assert second.text == "Failed\n(button: [Open](https://ci.test/2))"
    files = await content_of(bot, first.attachments + second.attachments)
    assert files == [("graph.png", PIXEL), ("build.log", b"error")]


@pytest.mark.anyio
async def test_reply_without_its_message_has_it_fetched_or_says_that_it_is_gone(platform, bot):
    said = platform.say("noon", author=ANNA)
    reply = platform.replying_to(said)
    del reply["referenced_message"]
    async with bot.listening():
        platform.say("not included", **reply)
        platform.say("deleted", **reply, referenced_message=None)
        fetched, gone = await all_heard(platform, bot)
    assert fetched.quoted == (Quoted(id=said, author="安娜", text="noon"),)
    assert gone.quoted == (Quoted(id=said, text="(a deleted message)"),)


@pytest.mark.anyio
async def test_forward_keeps_its_voice_and_names_an_author_that_the_bot_can_see(platform, bot):
    spoken = platform.say("", group=True, author=ANNA, file=("note.ogg", b"Ogg"), voice=True)
    private = platform.say("/new", sender=platform.stranger)
    async with bot.listening():
        forward = platform.forward(spoken)
        platform.say("again?", **platform.replying_to(platform.forward(private)))
        voice, words, reply = await all_heard(platform, bot)
    assert (voice.text, voice.attachments, voice.partial) == ("", (), True)
    (quoted,) = voice.quoted
    assert (quoted.kind, quoted.author, quoted.attachments[0].voice) == ("forward", "安娜", True)
    assert await content_of(bot, quoted.attachments) == [("note.ogg", b"Ogg")]
    assert (words.text, words.quoted) == ("", (Quoted(kind="forward", text="/new"),))
    assert reply.quoted[0].text == "(forwarded) /new" and not reply.partial
    file_id = platform._written[spoken]["attachments"][0]["id"]
    stored = Attachment(ref=f"{platform.chat_of(platform.person)}/{forward}/{file_id}", name="a")
    assert await content_of(bot, [stored]) == [("a", b"Ogg")], "a ref that an older version stored"


@pytest.mark.anyio
async def test_forum_post_comes_with_each_message_in_it_and_is_read_again_if_edited(platform, bot):
    async with bot.listening():
        post = platform.post("It crashes", "on start", author=ANNA, file=("log.txt", b"trace"))
        for text in ("same here", "any idea?"):
            platform.say(text, thread=post)
        first, *later = await all_heard(platform, bot)
        assert platform.calls.count(("GET", f"/channels/{post}/messages/{post}")) == 1
        platform.edit_said(post, "on exit")
        platform.say("and now?", thread=post)
        _, last = await all_heard(platform, bot)
    title = Quoted(kind="thread", id=post, text="(title: It crashes)")
    head = replace(title, author="安娜", attachments=first.attachments)
    assert (first.text, first.quoted) == ("on start", (title,))
    assert (first.sender.address.chat, first.sender.address.thread) == (platform.forum, post)
    assert {each.quoted for each in later} == {(replace(head, text=f"{title.text}\non start"),)}
    assert last.quoted[0].text.endswith("on exit")


@pytest.mark.anyio
async def test_edits_and_deletions_are_passed_on_but_link_previews_are_not(platform, bot):
    preview = [{"type": "link", "title": "A page", "url": "https://a.test"}]
    async with bot.listening():
        link = platform.say("see https://a.test")
        alert = platform.say("down", author=MONITOR)
        spam = [platform.say(text, thread=platform.thread) for text in "ab"]
        await all_heard(platform, bot)
        platform.update(link, embeds=preview)
        platform.edit_said(alert, "up")
        platform.edit_said(link, "read https://a.test")
        platform.delete_said(*spam)
        (edit,) = await all_heard(platform, bot)
    assert (edit.id, edit.text, edit.edited) == (link, "read https://a.test", True)
    thread = f"discord:{platform.group}:thread:{platform.thread}"
    assert bot.deletions == [(thread, id) for id in spam]


@pytest.mark.anyio
async def test_message_that_could_not_be_stored_yet_follows_its_edit_or_deletion(
    platform, bot, monkeypatch
):
    monkeypatch.setattr(backlog, "_REFUSED_SECONDS", 0.02)
    bot.trouble = Refused("unavailable", "the disk is full")
    async with bot.listening():
        regretted, typo = platform.say("drop the table"), platform.say("on Teusday")
        platform.delete_said(regretted)
        platform.edit_said(typo, "on Tuesday")
        await until(lambda: bot.contacts >= 5)
        bot.trouble = None
        heard = await all_heard(platform, bot)
    assert [(each.text, each.edited) for each in heard] == [
        ("on Tuesday", False),
        ("on Tuesday", True),
    ]


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*"*_~`|\\<>@#: \n中", "```", "<@1>", "<#2>"])).map("".join))
def test_markdown_and_tokens_without_a_name_reach_the_agent_as_they_were_typed(text):
    assert text_of({"content": text}, {}, embeds=True) == text.strip()


@pytest.mark.fast
def test_overheard_picture_and_a_long_paste_reach_the_agent(gateway, platform):
    connect(gateway, platform, {"agent": {"localModel": {"images": True}}})
    gateway.model.expect("A dot.")
    platform.say("", group=True, file=("dot.png", PIXEL))
    # Discord turns a paste that is too long for a message into this file.
    platform.say("", group=True, mention=True, file=("message.txt", b"what is that?"))
    platform.wait_for("A dot.", platform.group)
    saved = {each.name: each.read_bytes() for each in gateway.workspace.glob("uploads/*/*")}
    assert saved == {"dot.png": PIXEL, "message.txt": b"what is that?"}
    assert "message.txt" in gateway.model.requests[0].said[-1]


@pytest.mark.fast
def test_file_reaches_the_agent_where_the_bot_may_not_read_history(gateway, platform):
    platform.may_read_history = platform.addresses_expire = False
    connect(gateway, platform)
    earlier = platform.say("", group=True, author=MONITOR, file=("old.txt", b"before"))
    reply = platform.replying_to(earlier)
    platform.say("compare", group=True, mention=True, file=("new.txt", b"after"), **reply)
    platform.wait_for("echo:", platform.group)
    saved = {each.name: each.read_bytes() for each in gateway.workspace.glob("uploads/*/*")}
    assert saved == {"old.txt": b"before", "new.txt": b"after"}


@pytest.mark.anyio
async def test_people_have_their_servers_nicknames_and_roles_also_after_downtime(platform, bot):
    platform.members = {platform.person: {"nick": "Bo", "roles": ["44"]}, "42": {"nick": "Chief"}}
    bot.last_ran(60)
    earlier = platform.say("noon", group=True, author=ANNA, age=120)
    asked = {"group": True, "mentions": [ANNA], **platform.replying_to(earlier)}
    platform.say("is <@42> right?", **asked)
    async with bot.listening():
        await until(lambda: bot.received)
        (missed,) = await all_heard(platform, bot)
        platform.members["42"] = {"nick": "Boss"}
        platform.say("is <@42> right?", **asked)
        platform.say("and <@42>?", mentions=[ANNA])
        live, direct = await all_heard(platform, bot)
    for heard, name in ((missed, "Chief"), (live, "Boss")):
        assert (heard.sender.name, heard.sender.roles) == ("Bo", ("44",))
        assert (heard.text, heard.quoted[0].author) == (f"is @{name} right?", name)
    assert (direct.sender.name, direct.text) == ("user1", "and @安娜?")
    assert sum("/members/" in path for _, path in platform.calls) == 2
