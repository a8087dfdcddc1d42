"""Lists of tools take the patterns that pi takes."""

import pytest

from pi_gateway.core.config.agents import Tools
from pi_gateway.core.config.schema import Approvals

CASES = [
    ("mcp__*", "mcp__docs__search", True),
    ("mcp__*__delete*", "mcp__docs__delete_page", True),
    ("mcp__docs__*", "mcp__mail__send", False),
    ("b*", "bash", True),
    ("as*", "bash", False),
    ("bas", "bash", False),
    ("b?sh", "bash", False),
    ("[b].sh", "bash", False),
]


@pytest.mark.parametrize(("entry", "tool", "matches"), CASES)
def test_only_a_star_is_special_in_allow_and_deny(entry, tool, matches):
    assert Tools(allow=[entry]).offer(tool) == matches
    assert Tools(deny=[entry]).offer(tool) != matches


@pytest.mark.parametrize(
    ("entry", "tool", "matches"),
    [
        *CASES,
        ("mcp__GitHub__*", "mcp__GitHub__createIssue", True),
        ("*", "bash", True),
        ("*", "send_message", False),
        ("send_*", "send_message", True),
    ],
)
def test_approvals_cover_what_the_pattern_matches(entry, tool, matches):
    assert Approvals(tools=[entry]).cover(tool) == matches
