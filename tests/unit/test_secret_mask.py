"""The gateway's secrets are masked in what is said, and ordinary words are not."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.core import Dialect
from pi_gateway.core.text.secret_mask import MASK, SecretFilter, SecretMask

TOKEN = "k7Q_x2-Lm9"
mask = SecretMask([TOKEN, TOKEN + "-more", "r&amp;b](1", "postgres", "password", "123456"])

PIECES = [
    *"k7Q_x*`\\[]()& \n#;",
    *(TOKEN, TOKEN[:4], TOKEN[4:], "-more", "&#107;", "7Q_x2-Lm9", "](u)", "r&amp;", "b](1"),
    *("postgres", "post", "password", ": ", "://u:", "@"),
]


def streamed(chunks):
    stream = SecretFilter(mask)
    return "".join(map(stream.feed, chunks)), stream.finish()


@pytest.mark.parametrize(
    "written",
    [
        TOKEN,
        TOKEN + "-more",
        "r&amp;b](1",
        r"k7Q\_x2\-Lm9",
        "k7Q_**x2**-Lm9",
        "k`7Q_`x2-\u200bLm9",
        "&#107;7Q&lowbar;x2-Lm&#x39;",
        "k7[Q_x](https://example.org)2-Lm9",
    ],
)
def test_secret_is_masked_in_every_form_that_renders_as_it(written):
    text = f"It is {written}."
    assert mask(text) == f"It is {MASK}."
    assert streamed(text) == (f"It is {MASK}.", "")


@pytest.mark.parametrize(
    "text",
    [
        "Change your password, then restart postgres. It has 123456 rows.",
        "postgres://postgres@db/postgres",
        "Key: postgresql is the name of the package.",
        "k7Q is not all of it &#38; nor is k7Q_x2-Lm",
    ],
)
def test_ordinary_words_stay_even_if_they_are_secrets(text):
    assert mask(text) == "".join(streamed(text)) == text
    assert not mask.occurs_in(text.encode())


@pytest.mark.parametrize(
    "form",
    [
        "postgres://ana:{}@db",
        '"password": "{}"',
        "PGPASSWORD={}",
        "The token is `{}`.",
        "密码是{}。",
    ],
)
def test_ordinary_word_is_masked_where_it_is_given_as_a_secret(form):
    text = form.format("postgres")
    assert mask(text) == "".join(streamed(text)) == form.format(MASK)


@pytest.mark.parametrize(
    ("text", "held"),
    [("Use k7Q", "k7Q"), ("Use k7q", ""), ("Use postg", ""), ("key=postg", "postg")],
)
def test_preview_holds_back_only_what_could_begin_a_secret(text, held):
    assert streamed([text]) == (text.removesuffix(held), held)


def test_endless_markup_is_not_held_for_ever():
    assert streamed(["k7", *["*" * 100] * 20])[1] == ""


@pytest.mark.parametrize("text", [MASK, f'"a": "{MASK}", "b": "{MASK}"', f"a{MASK}b{MASK}c"])
def test_mask_is_not_read_as_markdown(text):
    assert Dialect().render(text) == text


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), st.data())
def test_result_is_the_same_however_the_stream_is_cut(text, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=4)))
    chunks = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
    assert "".join(streamed(chunks)) == "".join(streamed(text)) == mask(text)
    assert TOKEN not in mask(text)
