"""What the Telegram channel sends, on servers that have drafts and rich messages and on others."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms.telegram import ApiError, Telegram
from platforms.telegram_markup import Entities, Rich, bad

from pi_gateway.core import Address, Button, Outgoing, Phrase, Refused, Undeliverable
from pi_gateway.plugins.telegram import drafts
from pi_gateway.plugins.telegram.api import BotApi
from pi_gateway.plugins.telegram.channel import TelegramChannel
from pi_gateway.plugins.telegram.markup import TelegramHtml
from pi_gateway.plugins.telegram.menu import publish_menu
from pi_gateway.plugins.telegram.rich_writing import rich_message
from pi_gateway.plugins.telegram.settings import TelegramSettings

pytestmark = pytest.mark.anyio

PERSON, GROUP = Address("telegram", Telegram.person), Address("telegram", Telegram.group)
TABLE = "| item | n |\n|---|--:|\n| pears | |\n| 苹果 | **12** |"
NATIVE = "item\tn\npears\t \n苹果\t12"


class Storage(dict):
    is_full = False

    async def scan(self, prefix):
        return {key: value for key, value in self.items() if key.startswith(prefix)}

    async def put(self, key, value):
        if self.is_full:
            raise OSError("the disk is full")
        self[key] = value


@pytest.fixture
def telegram():
    with Telegram(drafts=True) as platform:
        yield platform


@pytest.fixture
async def make(telegram):
    made = []

    def make(storage=None, **keys):
        storage = Storage() if storage is None else storage
        made.append(TelegramChannel("", settings_of(telegram, **keys), storage))
        return made[-1]

    yield make
    for channel in made:
        await channel.close()


def settings_of(telegram, **keys):
    return TelegramSettings.model_validate_json(json.dumps(telegram.config() | keys))


def out(text, to=PERSON, **more):
    return Outgoing(to=to, text=text, key="0" * 32, **more)


def methods(telegram):
    return [method for method, _, _ in telegram.calls]


async def test_draft_is_renewed_while_its_text_stands_still(make, telegram, monkeypatch):
    channel = make()
    id = await channel.send(out("One", draft=True))
    await channel.typing(PERSON, "1", True)
    assert methods(telegram) == ["sendMessageDraft"]
    monkeypatch.setattr(drafts, "_RENEW_SECONDS", 0)
    await channel.typing(PERSON, "1", True)
    assert methods(telegram) == ["sendMessageDraft"] * 2
    with pytest.raises(Undeliverable):
        await channel.edit(id, out("One, two."))
    await channel.send(out("One, two."))
    await channel.typing(PERSON, "1", True)
    await channel.delete(PERSON, id)
    assert methods(telegram)[2:] == ["sendMessage", "sendChatAction"]


async def test_draft_comes_back_after_another_message_has_removed_it(make, telegram):
    channel = make()
    await channel.send(out("One", draft=True))
    await channel.send(out("Reminder"))
    await channel.typing(PERSON, "1", True)
    assert telegram.texts() == ["Reminder", "One"]


async def test_draft_that_is_taken_back_goes_at_once_and_without_a_sound(make, telegram):
    channel = make()
    id = await channel.send(out("Never mind", draft=True))
    await make().delete(PERSON, id)  # A new process leaves it to expire.
    assert telegram.texts() == ["Never mind"]
    await channel.delete(PERSON, id)
    assert telegram.texts() == telegram.rung == []


async def test_second_preview_in_a_chat_is_a_message(make, telegram):
    channel = make()
    first = await channel.send(out("One", draft=True))
    second = await channel.send(out("Other", draft=True))
    await channel.edit(first, out("One, two", draft=True))
    await channel.edit(second, out("Other answer"))
    assert telegram.texts() == ["Other answer", "One, two"]


@pytest.mark.parametrize(
    ("error", "keys", "tries"),
    [
        (ApiError(404, "Not Found"), {}, 1),
        (bad("TEXTDRAFT_PEER_INVALID"), {}, 2),
        (ApiError(500, "Internal Server Error"), {}, 2),
        (None, {"nativeDrafts": False}, 0),
    ],
    ids=["older server", "refusing chat", "fault", "turned off"],
)
async def test_preview_without_drafts_is_a_message(make, telegram, error, keys, tries):
    telegram.method_errors["sendMessageDraft"] = error
    channel = make(**keys)
    for _ in range(2):
        id = await channel.send(out("One", draft=True))
        await channel.edit(id, out("One, two", draft=True))
        await channel.edit(id, out("One, two, three."))
    assert telegram.texts() == ["One, two, three."] * 2
    assert methods(telegram).count("sendMessageDraft") == tries


async def test_rate_limit_on_drafts_does_not_hold_up_the_answer(make, telegram):
    telegram.method_errors["sendMessageDraft"] = ApiError(429, "Too Many Requests", retry_after=280)
    channel = make()
    id = await channel.send(out("One", draft=True))
    await channel.edit(id, out("One, two", draft=True))
    await channel.send(out("One, two, three."))
    await channel.delete(PERSON, id)
    assert methods(telegram) == ["sendMessageDraft", "sendMessage"]


@pytest.mark.parametrize("hindrance", [None, "older server", "refused", "turned off"])
async def test_table_is_native_where_it_can_be_and_text_elsewhere(make, telegram, hindrance):
    telegram.missing_methods = {"sendRichMessage"} if hindrance == "older server" else set()
    telegram.method_errors["sendRichMessage"] = bad("no") if hindrance == "refused" else None
    channel = make(richTables=hindrance != "turned off")
    await channel.send(out(TABLE, buttons=(Button("Yes", "y"),), reply_to="7"))
    (sent,) = telegram.shown()
    assert (sent.text == NATIVE) == (hindrance is None) and "苹果" in sent.text
    assert (sent.buttons, sent.reply_to) == ({"Yes": "y"}, "7")
    id = await channel.send(out("Here", GROUP, draft=True))
    for _ in range(2):
        await channel.edit(id, out(TABLE, GROUP))
    (edited,) = telegram.shown(GROUP.chat)
    assert (edited.text == NATIVE) == (hindrance in (None, "refused")) and "苹果" in edited.text
    assert edited.earlier == ["Here"]


async def test_text_around_a_table_keeps_its_form_and_stays_text(make, telegram):
    around = (
        "# Costs\n\n$4 or $5, <tg-spoiler>x</tg-spoiler>, ~~old~~ [me](tg://user?id=1)\n"
        "[app](http://localhost:3000) ![chart](https://a.example/c.png)\n\n"
        "> 3. three\n> 7. seven\n\n- `a`\n\n---\n\n```py\nx = 1\n```\n\n"
    )
    await make().send(out(around + TABLE))
    (sent,) = telegram.shown()
    assert sent.text.splitlines()[:-3] == [
        "Costs",
        "$4 or $5, <tg-spoiler>x</tg-spoiler>, old me (tg://user?id=1)",
        "app (http://localhost:3000) chart",
        *("3 three", "7 seven", "• a", "", "x = 1"),
    ]
    assert ("link", "https://a.example/c.png") in sent.styles


@pytest.mark.parametrize(
    "markdown",
    [
        "a | b",
        "|a" * 21 + "|\n" + "|-" * 21 + "|",
        TABLE + "\n|a|b|" * 500,
        "> " * 14 + "a\n\n" + TABLE,
    ],
    ids=["no table", "wide", "long", "deep"],
)
def test_only_a_table_within_telegrams_limits_makes_a_rich_message(markdown):
    assert rich_message(markdown) is None


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*"ab*_`~[]()!>#-\n ", "1. ", "```", "](http://x.y)"]), max_size=25)
)
def test_rich_message_shows_the_words_that_html_shows(pieces):
    markdown = f"{TABLE}\n\n{''.join(pieces)}"
    if message := rich_message(markdown):
        texts = Rich(message).text, Entities(TelegramHtml().render(markdown)).text
        rich, html = ([letter for letter in text if letter in "ab"] for text in texts)
        assert rich == html


@pytest.mark.parametrize(
    ("url", "is_link"),
    [
        ("https://example.com/a?b#c", True),
        ("http://127.0.0.1:3000", True),
        ("http://localhost:3000/a.html", False),
        ("http://example.com:99999", False),
        ("http://ann@example.com", False),
        ("mailto:ann@example.com", False),
    ],
)
def test_address_that_telegram_would_lose_is_written_out(url, is_link):
    shown = Entities(TelegramHtml().render(f"[it]({url})"))
    assert (shown.text, shown.styles) == (
        ("it", [("link", url)]) if is_link else (f"it ({url})", [])
    )


async def test_direct_messages_of_a_channel_are_answered_in_their_topic(make, telegram):
    channel, to = make(), Address("telegram", Telegram.group, thread="dm7")
    await channel.typing(to, "1", True)
    await channel.send(out("Hello", to))
    ((_, fields, _),) = telegram.calls
    assert fields["direct_messages_topic_id"] == 7 and "message_thread_id" not in fields


async def test_direct_message_of_a_channel_never_leaves_its_topic(make, telegram):
    telegram.method_errors["sendMessage"] = bad("TOPIC_DELETED")
    with pytest.raises(Undeliverable):
        await make().send(out("Hello", Address("telegram", Telegram.group, thread="dm7")))
    assert methods(telegram) == ["sendMessage"]


async def test_numbers_of_the_old_group_never_touch_the_supergroups_messages(make, telegram):
    channel = make(storage := Storage())
    preview = await channel.send(out("One", GROUP, draft=True))
    telegram.upgrade_group(new := "-100909", announced=False)
    storage.is_full = True
    with pytest.raises(Refused):
        await channel.send(out("Reminder", GROUP))
    storage.is_full = False
    await channel.send(out("Reminder", GROUP, reply_to=preview))
    answer = await channel.send(out("Answer", GROUP))
    assert answer == f"{new}/{preview}"
    channel = make(storage)
    with pytest.raises(Undeliverable):
        await channel.edit(preview, out("One, two", GROUP))
    await channel.delete(GROUP, preview)
    await channel.edit(answer, out("Answer!", GROUP))
    assert [(m.text, m.reply_to) for m in telegram.shown(new)] == [
        ("Reminder", ""),
        ("Answer!", ""),
    ]


async def test_large_menu_is_shortened_until_telegram_takes_it(telegram):
    names = [f"skill_{number}" for number in range(120)]
    commands = dict.fromkeys(["start", "no-dashes", *names], Phrase("word " * 60, "字" * 30))
    api = BotApi(settings_of(telegram))
    await publish_menu(api, commands)
    await api.close()
    assert list(telegram.menus[""]) == list(telegram.menus["zh"]) == names[:100]
    assert telegram.menus["zh"]["skill_0"] == "字" * 30


@pytest.mark.parametrize(("keys", "warns"), [({}, True), ({"groups": {}}, False)])
async def test_privacy_mode_matters_only_with_groups(make, telegram, keys, warns):
    channel = make(**keys)
    assert await channel.check() and not channel.setup_warnings
    telegram.privacy_mode = True
    assert await channel.check() and bool(channel.setup_warnings) == warns


async def test_own_server_takes_larger_files(make):
    assert make(apiRoot="https://api.telegram.org/").max_file_bytes == 50 * 10**6
    assert make().max_file_bytes == 200 * 10**6
