"""What the agent is given of each thing that Telegram can report."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms.telegram_markup import units
from platforms.telegram_spec import violations

from pi_gateway.core import Quoted
from pi_gateway.plugins.telegram.content import SERVICE_FIELDS
from pi_gateway.plugins.telegram.entities import with_entities
from pi_gateway.plugins.telegram.updates import UpdateReader

ANN = {"id": 7, "is_bot": False, "first_name": "Ann", "last_name": "Lee"}
BOT = {"id": 42, "is_bot": True, "first_name": "Pi"}
NEWS = {"id": -1008, "type": "channel", "title": "News"}
BASE = {"message_id": 5, "date": 1, "from": ANN, "chat": {"id": -9, "type": "supergroup"}}
FILE = {"file_id": "the-file", "file_unique_id": "u"}
SOUND = FILE | {"duration": 1}
PHOTO = [FILE | {"width": 9, "height": 9}]
CLIP = SOUND | PHOTO[0]
PLACE = {"latitude": 1.5, "longitude": 2.5}
FROM_BO = {"type": "hidden_user", "date": 1, "sender_user_name": "Bo"}
POLL = {
    "id": "1",
    "question": "Lunch?",
    "options": [
        {"persistent_id": "a", "text": "pizza", "voter_count": 0},
        {"persistent_id": "b", "text": "sushi", "voter_count": 2},
    ],
    "total_voter_count": 2,
    "type": "regular",
} | dict.fromkeys(
    ["is_closed", "is_anonymous", "allows_multiple_answers", "allows_revoting", "members_only"],
    False,
)
CHECKLIST = {
    "title": "Shop",
    "tasks": [{"id": 1, "text": "milk", "completion_date": 5}, {"id": 2, "text": "tea"}],
}
BUTTON = {"text": "Open", "url": "https://a.example"}
PRIZE = {"winners_selection_date": 1, "winner_count": 1}


def read(*, invented=False, **fields):
    assert invented or not violations([{"update_id": 1, "message": BASE | fields}])
    return UpdateReader("", "42", "pi_bot").incoming(BASE | fields, ["status"])


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


def paragraph(text):
    return {"type": "paragraph", "text": text}


def rich(*blocks, **more):
    return read(rich_message={"blocks": list(blocks)}, **more)


def cell(text, **spans):
    return {"text": text, "align": "left", "valign": "top", **spans}


# Each field, a value for it, and what the agent is given.
DESCRIBED = {
    "text": ("hi", "hi"),
    "rich_message": ({"blocks": [paragraph("hi")]}, "hi"),
    "caption": ("look", "look\n(with something that cannot be read here)"),
    "checklist": (CHECKLIST, "(checklist: Shop; [x] milk; [ ] tea)"),
    "contact": (
        {"first_name": "Ann", "last_name": "Lee", "phone_number": "+1 5"},
        "(contact: Ann Lee, +1 5)",
    ),
    "dice": ({"emoji": "🎲", "value": 4}, "(dice: 🎲 4)"),
    "game": ({"title": "Go", "description": "Stones", "photo": PHOTO}, "(game: Go, Stones)"),
    "giveaway": (PRIZE | {"chats": [NEWS], "prize_description": "A hat"}, "(giveaway: A hat)"),
    "giveaway_winners": (
        PRIZE | {"chat": NEWS, "giveaway_message_id": 1, "winners": [ANN]},
        "(giveaway winners: Ann Lee)",
    ),
    "invoice": (
        {"title": "Tea", "description": "Green", "total_amount": 1}
        | {"start_parameter": "", "currency": "EUR"},
        "(invoice: Tea, Green)",
    ),
    "location": (PLACE, "(location: 1.5, 2.5)"),
    "paid_media": (
        {"star_count": 1, "paid_media": []},
        "(paid media: its content cannot be read here)",
    ),
    "passport_data": (
        {"data": [], "credentials": {"data": "", "hash": "", "secret": ""}},
        "(passport data: its content cannot be read here)",
    ),
    "poll": (POLL, "(poll: Lunch? Options: pizza; sushi, votes: 2)"),
    "reply_markup": (
        {"inline_keyboard": [[BUTTON, {"text": "Like", "callback_data": "1"}]]},
        "(button: Open (https://a.example))",
    ),
    "sticker": (
        PHOTO[0] | {"type": "regular", "is_animated": False, "is_video": False, "emoji": "👍"},
        "(sticker: 👍)",
    ),
    "story": ({"chat": NEWS, "id": 1}, "(story: its content cannot be read here)"),
    "venue": (
        {"location": PLACE, "title": "Café Luna", "address": "1 Main St"},
        "(venue: Café Luna, 1 Main St, 1.5, 2.5)",
    ),
}
FILES = {
    "animation": CLIP,
    "audio": SOUND,
    "document": FILE,
    "live_photo": CLIP,
    "photo": PHOTO,
    "video": CLIP,
    "video_note": SOUND | {"length": 9},
    "voice": SOUND,
}
# Each field, a message with it, and what that points at.
POINTERS = {
    "forward_origin": (
        {"forward_origin": {"type": "channel", "date": 1, "chat": NEWS, "message_id": 1}},
        Quoted(kind="forward", author="News", text="this"),
    ),
    "reply_to_message": (
        {"reply_to_message": BASE | {"location": PLACE}},
        Quoted(id="5", author="Ann Lee", text="(location: 1.5, 2.5)"),
    ),
    "quote": (
        {"reply_to_message": BASE | {"text": "a b"}, "quote": {"text": "b", "position": 2}},
        Quoted(id="5", author="Ann Lee", text="b"),
    ),
    "external_reply": (
        {"external_reply": {"origin": FROM_BO, "dice": {"emoji": "🎲", "value": 4}}},
        Quoted(author="Bo", text="(dice: 🎲 4)"),
    ),
    "reply_to_story": (
        {"reply_to_story": {"chat": NEWS, "id": 1}},
        Quoted(author="News", text="(story: its content cannot be read here)"),
    ),
    "reply_to_checklist_task_id": (
        {"reply_to_message": BASE | {"checklist": CHECKLIST}, "reply_to_checklist_task_id": 2},
        Quoted(id="5", author="Ann Lee", text="(a task of the checklist Shop: tea)"),
    ),
    "reply_to_poll_option_id": (
        {"reply_to_message": BASE | {"poll": POLL}, "reply_to_poll_option_id": "a"},
        Quoted(id="5", author="Ann Lee", text="(an option of the poll Lunch?: pizza)"),
    ),
}
METADATA = """
    author_signature business_connection_id caption_entities chat date direct_messages_topic
    edit_date effect_id entities ephemeral_message_id forward_date forward_from forward_from_chat
    forward_from_message_id forward_sender_name forward_signature from guest_bot_caller_chat
    guest_bot_caller_user guest_query_id has_media_spoiler has_protected_content
    is_automatic_forward is_from_offline is_paid_post is_topic_message link_preview_options
    media_group_id message_id message_thread_id paid_star_count receiver_user
    sender_boost_count sender_business_bot sender_chat sender_tag show_caption_above_media
    suggested_post_info via_bot
"""

CAPTION = {"caption": {"text": "Us", "credit": "Bo"}}
BLOCKS = {
    "anchor": ({"name": "top"}, ""),
    "animation": ({"animation": CLIP}, "(file: animation.mp4)"),
    "audio": ({"audio": SOUND}, "(file: audio.mp3)"),
    "blockquote": ({"blocks": [paragraph("a")], "credit": "Bo"}, "> a\n> — Bo"),
    "buttons": ({"buttons": [BUTTON]}, "(button: Open (https://a.example))"),
    "collage": ({"blocks": [{"type": "photo", "photo": PHOTO}]}, "(file: photo.jpg)"),
    "details": ({"summary": "More", "blocks": [paragraph("a")]}, "More\n\na"),
    "divider": ({}, "---"),
    "document": ({"document": FILE | {"file_name": "a.pdf"}}, "(file: a.pdf)"),
    "expandable_blockquote": ({"text": "a\nb"}, "> a\n> b"),
    "footer": ({"text": "a"}, "a"),
    "heading": ({"text": "a", "size": 2}, "## a"),
    "list": (
        {
            "items": [
                {"label": "3.", "value": 3, "blocks": [paragraph("a"), paragraph("b")]},
                {
                    "label": "•",
                    "has_checkbox": True,
                    "is_checked": True,
                    "blocks": [paragraph("c")],
                },
            ]
        },
        "3. a\n   b\n- [x] c",
    ),
    "map": ({"location": PLACE, "zoom": 1, "width": 1, "height": 1}, "(location: 1.5, 2.5)"),
    "mathematical_expression": ({"expression": "x^2"}, "$$x^2$$"),
    "paragraph": ({"text": ["a", ["b"]]}, "ab"),
    "photo": ({"photo": PHOTO, **CAPTION}, "(file: photo.jpg)\nUs\n— Bo"),
    "pre": ({"text": "a = 1", "language": "py"}, "```py\na = 1\n```"),
    "pullquote": ({"text": "a"}, "> a"),
    "slideshow": ({"blocks": [{"type": "video", "video": CLIP}]}, "(file: video.mp4)"),
    "table": (
        {
            "cells": [
                [cell("a", rowspan=2), cell("b", colspan=2), cell("c")],
                [cell("d|e"), cell("f\ng")],
            ],
            "caption": {"type": "bold", "text": "Sums"},
        },
        "| a | b |  | c |\n|---|---|---|---|\n|  | d\\|e | f g |  |\nSums",
    ),
    "thinking": ({"text": "a"}, "a"),
    "video": ({"video": CLIP}, "(file: video.mp4)"),
    "voice_note": ({"voice_note": SOUND}, "(file: voice.ogg)"),
}
A = {"text": "a"}
TEXTS = dict.fromkeys(["bold", "italic", "marked", "spoiler", "underline"], (A, "a")) | {
    "anchor": ({"name": "top"}, ""),
    "anchor_link": (A | {"anchor_name": "top"}, "a"),
    "bank_card_number": (A | {"bank_card_number": "a"}, "a"),
    "bot_command": (A | {"bot_command": "a"}, "a"),
    "button": ({"button": BUTTON}, "(button: Open (https://a.example))"),
    "cashtag": (A | {"cashtag": "a"}, "a"),
    "code": (A, "`a`"),
    "custom_emoji": ({"custom_emoji_id": "1", "alternative_text": "👍"}, "👍"),
    "date_time": (A | {"unix_time": 1, "date_time_format": "t"}, "a"),
    "email_address": (A | {"email_address": "a@b.example"}, "a (a@b.example)"),
    "hashtag": (A | {"hashtag": "a"}, "a"),
    "mathematical_expression": ({"expression": "x^2"}, "$x^2$"),
    "mention": ({"text": "@bo", "username": "bo"}, "@bo"),
    "phone_number": (A | {"phone_number": "+15"}, "a (+15)"),
    "reference": (A | {"name": "1"}, "a"),
    "reference_link": (A | {"reference_name": "1"}, "a"),
    "strikethrough": (A, "~~a~~"),
    "subscript": (A, "_(a)"),
    "superscript": (A, "^(a)"),
    "text_mention": (A | {"user": ANN}, "a"),
    "url": (A | {"url": "https://a.example"}, "a (https://a.example)"),
}


def test_every_field_block_and_text_that_the_bot_api_has_is_accounted_for():
    from aiogram.types import Message, RichBlock, RichText

    fields = [field.alias or name for name, field in Message.model_fields.items()]
    assert sorted(fields) == sorted(
        [*DESCRIBED, *FILES, *POINTERS, *SERVICE_FIELDS, *METADATA.split()]
    )
    for base, examples in ((RichBlock, BLOCKS), (RichText, TEXTS)):
        kinds = {each.model_fields["type"].default.value for each in base.__subclasses__()}
        assert kinds == set(examples)


@pytest.mark.parametrize("field", [*DESCRIBED, *FILES])
def test_content_reaches_the_agent_when_sent_forwarded_or_replied_to(field):
    value, text = DESCRIBED.get(field) or (FILES[field], "")
    content = {field: value}
    (forwarded,) = read(**content, forward_origin=FROM_BO).quoted
    (replied,) = read(text="this?", reply_to_message=BASE | content).quoted
    for found in (read(**content), forwarded, replied):
        assert found.text == text
        assert [each.ref for each in found.attachments] == ["the-file"] * (field in FILES)
        assert any(each.voice for each in found.attachments) == (field == "voice")


@pytest.mark.parametrize("field", POINTERS)
def test_what_a_message_points_at_comes_with_it(field):
    fields, quoted = POINTERS[field]
    assert read(text="this", **fields).quoted == (quoted,)


def test_service_messages_are_not_handed_over():
    assert [each for each in SERVICE_FIELDS if read(invented=True, **{each: True})] == []


def test_content_that_telegram_repeats_for_old_bots_counts_once():
    assert read(venue=DESCRIBED["venue"][0], location=PLACE).text == DESCRIBED["venue"][1]
    assert len(read(animation=CLIP, document=FILE).attachments) == 1
    assert [each.name for each in read(live_photo=CLIP, photo=PHOTO).attachments] == ["photo.jpg"]


@pytest.mark.parametrize("kind", BLOCKS)
def test_rich_block_keeps_its_meaning(kind):
    fields, text = BLOCKS[kind]
    found = rich(paragraph("See"), {"type": kind, **fields})
    assert found.text == f"See\n\n{text}".strip()
    assert len(found.attachments) == text.count("(file:")


@pytest.mark.parametrize("kind", TEXTS)
def test_rich_text_keeps_its_meaning(kind):
    fields, text = TEXTS[kind]
    assert rich(paragraph(["<", {"type": kind, **fields}, ">"])).text == f"<{text}>"


def test_rich_message_can_mention_the_bot_and_hold_a_command():
    found = rich(paragraph([{"type": "mention", "text": "@Pi_bot", "username": "Pi_bot"}, " hi"]))
    assert (found.text, found.addressed) == ("hi", True)
    assert rich(paragraph("/status@pi_bot")).text == "/status"


def test_what_cannot_be_read_is_still_handed_over():
    newer = rich(
        {"type": "hologram"}, {"type": "aside", "text": [{"type": "glow", **A}]}, invented=True
    )
    assert newer.text == "(a part that cannot be read here)\n\na"
    broken = read(invented=True, text="@pi_bot hi", entities=[{"type": "bold"}])
    assert "cannot be read" in broken.text and "hi" in broken.text and broken.addressed
    forward = read(invented=True, text="/new", entities=[{}], forward_origin=FROM_BO)
    assert "cannot be read" in forward.text and "/new" not in forward.text
    deep = "a"
    for _ in range(2000):
        deep = [deep]
    assert "cannot be read" in rich(paragraph(deep), invented=True).text


@pytest.mark.parametrize(
    ("text", "entities", "expected"),
    [
        (
            "😀@pi_bot see it",
            [entity("mention", 2, 7), entity("text_link", 10, 3, url="http://a.b")],
            "😀@pi_bot (you) see (http://a.b) it",
        ),
        ("on Tuesday Wednesday", [entity("strikethrough", 3, 8)], "on ~~Tuesday~~ Wednesday"),
        ("run a`b now", [entity("code", 4, 3)], "run `` a`b `` now"),
        ("see x = 1 ok", [entity("pre", 4, 5, language="py")], "see \n```py\nx = 1\n```\n ok"),
        (
            "a\nb\nc",
            [entity("strikethrough", 0, 3), entity("blockquote", 0, 3)],
            "> ~~a~~\n> ~~b~~\nc",
        ),
        ("2*3 _x_", [entity("bold", 0, 3)], "2*3 _x_"),
        ("/status now", [entity("code", 0, 11)], "/status now"),
        ("/status now", [entity("code", 8, 3)], "/status now"),
        ("@pi_bot /status", [entity("mention", 0, 7), entity("code", 8, 7)], "/status"),
        ("/api fix it", [entity("code", 9, 2)], "/api fix `it`"),
        ("@pi_bot", [entity("mention", 0, 7)], "(only a mention)"),
    ],
)
def test_styles_become_markdown_and_break_no_command(text, entities, expected):
    assert read(text=text, entities=entities).text == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@pi_bot, hello", "hello"),
        ("yes @pi_bot", "yes"),
        ("@pi_bot :)", ":)"),
        ("is @pi_bot down?", "is @pi_bot (you) down?"),
        ("@pi_bot @other_bot are you there?", "@pi_bot (you) @other_bot are you there?"),
        ("@pi_bot: /status @ann", "/status @ann"),
    ],
)
def test_bots_name_stays_where_it_is_part_of_what_is_said(text, expected):
    entities = [
        entity("mention", each.start(), len(each[0])) for each in re.finditer(r"@\w+", text)
    ]
    found = read(text=text, entities=entities)
    assert (found.text, found.addressed) == (expected, True)


@pytest.mark.parametrize(
    ("text", "entities", "expected"),
    [
        ("Pi hello", [entity("text_mention", 0, 2, user=BOT)], "hello"),
        ("@pi_bot你好", [], "你好"),
        ("😀请问@Pi_bot，几点了", [], "😀请问@Pi_bot (you)，几点了"),
        ("问@pi_bot2", [], None),
        ("ann@pi_bot的", [], None),
        ("问@pi_bot", [entity("code", 0, 8)], None),
    ],
)
def test_bot_is_mentioned_by_its_display_name_or_without_a_space(text, entities, expected):
    found = read(text=text, entities=entities)
    assert (found.text if found.addressed else None) == expected


def test_forwarded_post_brings_the_link_of_its_button():
    keys = {"inline_keyboard": [[BUTTON]]}
    (post,) = read(text="Big news", reply_markup=keys, forward_origin=FROM_BO).quoted
    assert post.text == "Big news\n(button: Open (https://a.example))"


@settings(max_examples=150)
@given(st.text("ab 中😀\n", max_size=12), st.data())
def test_no_entities_lose_or_repeat_a_character(text, data):
    edges = st.sampled_from([units(text[:n]) for n in range(len(text) + 1)])
    kinds = st.sampled_from(["bold", "code", "pre", "strikethrough", "blockquote"])
    spans = data.draw(st.lists(st.tuples(kinds, edges, edges), max_size=5))
    entities = [entity(kind, min(a, b), abs(a - b)) for kind, a, b in spans]
    written = with_entities(text, entities, lambda *_: None)
    assert re.sub(r"[`~>\s]", "", written) == re.sub(r"\s", "", text)


@pytest.mark.parametrize(
    ("fields", "thread"),
    [
        ({"message_thread_id": 1, "is_topic_message": True}, ""),
        ({"message_thread_id": 8}, ""),
        ({"message_thread_id": 8, "is_topic_message": True}, "8"),
        ({"direct_messages_topic": {"topic_id": 7}}, "dm7"),
    ],
    ids=["general topic", "plain reply", "topic", "direct message to a channel"],
)
def test_only_a_real_topic_is_a_thread(fields, thread):
    assert read(text="hi", **fields).sender.address.thread == thread


def test_commands_are_ours_only_if_they_could_be():
    assert read(text="/status@other_bot") is None
    assert read(text="/a@other_bot", chat={"id": 7, "type": "private"}).text == "/a@other_bot"
    assert read(text="/new@Pi_Bot now").text == "/new now"
    assert read(text="/code-review@pi_bot this").text == "/code-review this"
    assert read(text="/status").addressed and not read(text="/roll").addressed


def test_forwarded_words_are_no_command_and_no_mention():
    origin = {"type": "user", "date": 1, "sender_user": ANN}
    found = read(text="/status @pi_bot", entities=[entity("mention", 8, 7)], forward_origin=origin)
    assert (found.text, found.addressed, found.partial) == ("", False, True)
    assert found.quoted == (Quoted(kind="forward", author="Ann Lee", text="/status @pi_bot"),)


def test_bots_are_ignored_but_not_those_who_speak_as_a_chat():
    assert read(text="hi", **{"from": BOT}) is None
    assert read(text="hi", sender_chat=NEWS, **{"from": BOT}).sender.name == "News"
