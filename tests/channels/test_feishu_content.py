"""What the agent is told of each type of Feishu message."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms import feishu_types
from platforms.feishu_people import post, words

from pi_gateway.plugins.feishu.content import read_content

SPAN = {"start_time": "1608265395000", "end_time": "1608267015000"}
WHEN = "from 2020-12-18 04:23 UTC to 2020-12-18 04:50 UTC"
TASK = {"title": "", "content": [[words("Buy fruit")]]}
# Each type's body, the text that it gives, and the names of its files.
TYPES = {
    "text": ({"text": "<p>hi</p>"}, "<p>hi</p>", []),
    "post": ({"title": "Hi", "content": [[words("there", "bold")]]}, "Hi\nthere", []),
    "interactive": ({"title": "Down", "elements": []}, "Down", []),
    "image": ({"image_key": "img_1"}, "", ["image.jpg"]),
    "file": ({"file_key": "f", "file_name": "a.txt"}, "", ["a.txt"]),
    "audio": ({"file_key": "f", "duration": 2000}, "", ["voice.ogg"]),
    "media": ({"file_key": "f", "image_key": "img_1", "file_name": "a.mov"}, "", ["a.mov"]),
    "video": ({"file_key": "f"}, "", ["video.mp4"]),
    "folder": (
        {"file_key": "f", "file_name": "src"},
        "(the folder src, which a bot cannot open; a zip file would do)",
        [],
    ),
    "sticker": ({"file_key": "f"}, "(a sticker, which a bot cannot see)", []),
    "hongbao": ({"text": "[红包]"}, "(a red packet)", []),
    "location": (
        {"name": "外滩", "longitude": "121.49", "latitude": "31.24"},
        "(location: 外滩; 31.24, 121.49)",
        [],
    ),
    "share_chat": ({"chat_id": "oc_1"}, "(shared group: oc_1)", []),
    "share_user": ({"user_id": "ou_1"}, "(shared contact: ou_1)", []),
    "vote": (
        {"topic": "Lunch?", "options": ["pizza", "sushi"]},
        "(poll: Lunch? Options: pizza; sushi)",
        [],
    ),
    "todo": (
        {"task_id": "t", "summary": TASK, "due_time": "1623124318000"},
        "(task: Buy fruit; due 2021-06-08 03:51 UTC)",
        [],
    ),
    "calendar": ({"summary": "Sync"} | SPAN, f"(calendar invitation: Sync; {WHEN})", []),
    "general_calendar": ({"summary": "Sync"} | SPAN, f"(calendar event: Sync; {WHEN})", []),
    "share_calendar_event": ({"summary": "Sync"}, "(calendar event: Sync)", []),
    "video_chat": (
        {"topic": "Call", "start_time": "1623124523829"},
        "(video call: Call; from 2021-06-08 03:55 UTC)",
        [],
    ),
}


def read(kind, body, **fields):
    message = {"message_id": "om_1", "message_type": kind, "content": json.dumps(body)}
    return read_content(message | fields, {"ou_bot", "cli_bot"})


def plain(text):
    return {"tag": "plain_text", "content": text}


def test_every_type_that_the_sdk_knows_is_read():
    known = feishu_types.sdk("channel.normalize.registry.SUPPORTED_MESSAGE_TYPES")
    assert set(known) - TYPES.keys() == {"system", "merge_forward"}, "those two need the server"
    for kind, (body, text, files) in TYPES.items():
        feishu_types.check_content(kind, json.dumps(body))
        content = read(kind, body)
        assert (content.text, [each.name for each in content.attachments]) == (text, files)


def test_tenth_mention_is_not_taken_for_the_first():
    ids = {1: "ou_bot", 10: "ou_li"}
    mentions = [
        {"key": f"@_user_{n}", "id": {"open_id": id}, "name": "李"} for n, id in ids.items()
    ]
    content = read("text", {"text": "@_user_1 ask @_user_10"}, mentions=mentions)
    assert (content.text, content.mentions_bot) == ("ask @李", True)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("@_user_1 @_user_2 agree on a plan", "@you @Ci agree on a plan"),
        ("@_user_2 builds\n@_user_1 tests", "@Ci builds\n@you tests"),
        ("I chose @_user_1 for this", "I chose @you for this"),
        ("yes @_user_1", "yes"),
        ("@_user_1 @_user_1 hello", "hello"),
        ("/new @_user_1 @_user_2", "/new  @Ci"),
    ],
)
def test_bots_mention_stays_where_the_words_need_it(typed, text):
    everyone = [
        {"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Pi"},
        {"key": "@_user_2", "id": {"open_id": "ou_ci"}, "name": "Ci"},
    ]
    mentions = [each for each in everyone if each["key"] in typed]
    assert read("text", {"text": typed}, mentions=mentions).text == text


@pytest.mark.parametrize("lines", [[], [[words("sum up")]]])
@pytest.mark.parametrize("language", ["", "zh_cn"])
def test_files_beside_a_posts_content_are_kept(lines, language):
    files = [{"file_key": name, "file_name": name, "is_folder": name == "c"} for name in "abc"]
    _, body = post(*lines, files=files)
    content = read("post", {language: body} if language else body)
    assert [each.ref for each in content.attachments] == ["om_1 file a", "om_1 file b"]
    assert ("sum up" in content.text) == bool(lines) and "the folder c" in content.text


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (
            [words("Tues", "lineThrough"), words("day ", "lineThrough", "bold"), words("Wed")],
            "~~Tuesday~~ Wed",
        ),
        ([words("run "), words("a`b", "codeInline")], "run ``a`b``"),
        ([{"tag": "code_block", "text": "```\nx\n```\n"}], "````\n```\nx\n```\n````"),
        ([{"tag": "at", "user_id": "cli_bot"}, words(" /status", "bold", "italic")], "/status"),
        ([{"tag": "a", "text": "main.py", "href": "http://main.py"}], "main.py"),
        ([{"tag": "at", "user_id": "ou_li", "user_name": "李"}, {"tag": "hr"}], "@李\n---"),
        (
            [words("a "), {"tag": "sheet"}],
            "a (an element of type sheet, which cannot be read here)",
        ),
    ],
)
def test_posts_line_keeps_its_meaning(line, text):
    assert read(*post(line)).text == text


def test_posts_markdown_is_preferred_and_gives_up_its_pictures():
    markdown = '<at user_id="ou_bot">Pi</at> ask <at user_id="ou_li">李</at>\n1. a![x](img_1)'
    content = read(*post([words("flat")], content_v2=[[{"tag": "md", "text": markdown}]]))
    assert content.text == "ask @李\n1. a"
    assert [each.ref for each in content.attachments] == ["om_1 image img_1"]


def test_alert_keeps_its_title_fields_table_and_links():
    table = {
        "tag": "table",
        "columns": [{"name": "h", "display_name": "Host"}, {"name": "n", "display_name": "Load"}],
        "rows": [{"h": "a|b", "n": 0}, {"h": [{"text": "db", "color": "red"}]}],
    }
    opens = [{"type": "open_url", "default_url": "https://g.test/1"}]
    elements = [
        {"tag": "div", "fields": [{"text": {"tag": "lark_md", "content": "load &#62; 9"}}]},
        {"tag": "column_set", "columns": [{"elements": [table]}]},
        {"tag": "markdown", "content": "https://g.test/?a=1&region=cn"},
        {"tag": "button", "text": plain("Graph"), "behaviors": opens},
        {"tag": "button", "text": plain("Mute"), "value": {"a": 1}},
    ]
    card = {"body": {"elements": elements}, "header": {"title": plain("CPU high")}}
    assert read("interactive", card).text.splitlines() == [
        "CPU high",
        "load > 9",
        "| Host | Load |",
        "|---|---|",
        r"| a\|b | 0 |",
        "| db |  |",
        "https://g.test/?a=1&region=cn",
        "[Graph](https://g.test/1)",
    ]
    assert read("interactive", {"user_dsl": json.dumps(card)}) == read("interactive", card)


@pytest.mark.parametrize(
    ("card", "text"),
    [
        (
            {"elements": [[words("see "), {"tag": "a", "text": "it", "href": "https://g.test"}]]},
            "see [it](https://g.test)",
        ),
        ({"type": "template", "data": {"template_variable": {"host": "db1"}}}, "host: db1"),
        ({"i18n_elements": {"ja_jp": [], "zh_cn": [plain("好")], "en_us": [plain("OK")]}}, "好"),
        (
            {"title": "Report", "elements": [[words("请升级至最新版本客户端，以查看内容")]]},
            "Report\n(a card whose content cannot be read here)",
        ),
    ],
)
def test_cards_of_other_forms_are_read(card, text):
    assert read("interactive", card).text == text


KEYS = "tag text content content_v2 title files elements style rows columns summary start_time"
VALUES = st.recursive(
    st.sampled_from([None, 0, 10**30, "", "x", "text", "md", "a", "img", "table", "button"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(st.sampled_from(["post", "interactive", "todo", "calendar", "text", "file"]), VALUES)
def test_body_of_any_shape_is_read_without_raising(kind, body):
    assert isinstance(read(kind, body).text, str)


def test_malformed_message_becomes_a_note_and_keeps_its_mention():
    mentions = [{"key": "@_user_1", "id": {"open_id": "ou_bot"}, "name": "Pi"}]
    for kind, content in [("location", "{}"), ("text", "?"), ("interactive", "[" * 100_000)]:
        found = read(kind, {}, content=content, mentions=mentions)
        assert "cannot be read" in found.text and found.mentions_bot
