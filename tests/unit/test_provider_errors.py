import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from pi_gateway.core.provider_errors import ProviderError

ERRORS = json.loads((ROOT / "tests/data/provider_errors.json").read_bytes())["errors"]


@pytest.mark.parametrize("case", ERRORS, ids=[each["name"] for each in ERRORS])
def test_real_error_is_read_as_its_kind_and_summed_up_without_json_or_ids(case):
    error = ProviderError.read(case["text"])
    assert error.kind == case["kind"]
    assert not any(mark in error.summary for mark in ("{", "<html", "req_", "org-", "sk-", "://"))


@pytest.mark.parametrize(
    ("text", "fails_over", "may_pass"),
    [
        ("400 Your credit balance is too low", True, False),
        ("OpenAI API error (400): no luck", False, False),
        ("OpenAI API error (404): no luck", True, False),
        ("429 slow down", True, True),
        ("503 <html>Our image server has a billing problem</html>", True, True),
        ("refusal: anything at all, such as a rate limit", False, False),
        ("words that nobody has seen before", True, False),
    ],
)
def test_kind_decides_failover_and_retry(text, fails_over, may_pass):
    error = ProviderError.read(text)
    assert (error.fails_over, error.may_pass) == (fails_over, may_pass)


@given(st.lists(st.sampled_from(["400", "{", '"message":"', "\\", "<html", "\n"]) | st.text()))
def test_any_text_gives_one_short_line(parts):
    error = ProviderError.read("".join(parts) * 50)
    assert len(error.describe().splitlines()) == 1 and len(error.describe()) < 300
