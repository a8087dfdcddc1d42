import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from pi_gateway.core import Activity, TaskType
from pi_gateway.core.completion import read_json
from pi_gateway.plugins.formatting import developer, plain
from pi_gateway.plugins.formatting.templates import POLISH
from pi_gateway.plugins.tasks import fast_format
from pi_gateway.plugins.tasks.built_in import Send
from pi_gateway.plugins.tasks.classifier import is_in_own_words

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("name"), inner),
    max_leaves=4,
)
names = st.sampled_from(
    ["status", "steps", "ms", "name", "current", "total", "success", "failure", "attempt"]
)


class Note(BaseModel):
    text: str


def parse(text):
    return fast_format.parse(text, {"Bo", "Room 1"}.__contains__)


@given(
    st.sampled_from(["", "ss:", "SS：", " ss :"]),
    st.sampled_from(":："),
    st.text(min_size=1).filter(lambda text: text[0] not in " \u3000" and text.strip()),
)
def test_message_after_the_first_colon_is_kept_exactly(prefix, colon, message):
    assert parse(f"{prefix}Bo{colon}{message}") == ("Bo", message)


@pytest.mark.parametrize(
    "text",
    [
        "abc",
        "ss:abc",
        "Bo:",
        ":hi",
        "12:30",
        "下午3：30开会",
        "meet at 9:05",
        "https://a.example/b",
        "see http://a",
        "example.com:8080",
        "mailto:a@example.com",
        "C:\\data",
        "one\ntwo: three",
    ],
)
def test_urls_times_and_prose_are_not_contacts(text):
    assert parse(text) is None


def test_known_contact_wins_over_the_look_of_a_time():
    assert parse("Room 1:30 people") == ("Room 1", "30 people")


@given(st.text(), st.sampled_from(["{}", "Sure {{ok}}: {}.", "```json\n{}\n```", '{{"a": 1}} {}']))
def test_json_is_found_whatever_surrounds_it(text, frame):
    assert read_json(frame.format(Note(text=text).model_dump_json()), Note).text == text


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("none", "no JSON"),
        ('{"list": [{"text": "piece"}, ', "broken"),
        ('{"a":' * 500_000, "too deeply"),  # Newer Pythons parse far deeper than 3.11.
    ],
    ids=["prose", "cut off", "deep"],
)
def test_unusable_json_names_its_fault(answer, fault):
    with pytest.raises(ValueError, match=fault):
        read_json(answer, Note)


@given(st.sampled_from([*POLISH, "other"]), st.dictionaries(names, values))
def test_any_facts_from_a_plugin_get_a_wording(kind, facts):
    assert plain.format_activity(Activity(kind, facts), "zh") is not None
    assert developer.format_activity(Activity(kind, facts)).data == facts


@pytest.mark.parametrize(
    "text", ["SECRET_KEY=hunter2", 'password="a hunter2"', "curl -u me:hunter2", "x://a:hunter2@b"]
)
def test_what_looks_like_a_secret_is_masked(text):
    assert "hunter2" not in developer.masked_text(text)


@pytest.mark.parametrize(
    ("typed", "own"), [("给张三发消息说你好", True), ("给张三丰发消息说你好", False)]
)
def test_part_of_a_chinese_name_is_not_the_persons_own_word(typed, own):
    kind = TaskType(name="", description="", arguments=Send, describe=print, run=print)
    assert is_in_own_words(kind, Send(contact="张三", message="你好"), typed) is own
