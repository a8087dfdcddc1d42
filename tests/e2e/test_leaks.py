"""Neither a model's scaffolding nor the gateway's secrets reach a person."""

import pytest
from support import send

from pi_gateway.gateway.testing import Say

pytestmark = pytest.mark.fast

HEADER = "[api direct chat | Tue 2026-12-29 23:32 +0000]"


def previews(events):
    """Return what the preview showed before each reset, and at the end."""
    shown = [""]
    for event in events:
        if event["type"] == "reset":
            shown.append("")
        elif event["type"] == "delta":
            shown[-1] += event["text"]
    return shown


def test_scaffolding_is_in_no_preview_reply_or_sent_message(gateway, model):
    text = f"<thinking>Add.</thinking>\n{HEADER}\nIt is 4.<|im_end|>"
    model.expect(send("<thought>Tell.</thought>Adding."), Say(list(text)))
    events = list(gateway.start().stream("go"))
    assert previews(events) == ["It is 4."]
    assert events[-1]["messages"] == ["Adding.", "It is 4."]


def test_preview_is_taken_back_when_a_closing_tag_shows_it_was_reasoning(gateway, model, release):
    model.expect(Say(["So add.", "\n</think>", "\n\nIt is 4."], until=release))
    events = []
    for event in gateway.start().stream("go"):
        events.append(event)
        if previews(events)[-1] == "It is 4.":
            release.set()
    assert previews(events) == ["So add.", "It is 4."]
    assert events[-1]["messages"] == ["It is 4."]


@pytest.mark.parametrize("reasoning", ["<thinking>No news.</thinking>", "No news.</think>"])
def test_token_after_reasoning_is_silence(gateway, model, reasoning):
    model.expect(Say(list(reasoning + "[NO_REPLY]")))
    events = list(gateway.start().stream("go"))
    assert events[-1]["outcome"] == "silent" and previews(events)[-1] == ""
    assert "[" not in "".join(previews(events))
