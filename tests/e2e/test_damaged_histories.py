"""A damaged history is mended before the next message, and the person hears once of any loss."""

import shutil

import pytest

WORDS = ["one", "two", "three"]


def history_of(gateway):
    (path,) = gateway.home.rglob("*.jsonl")
    return path


def edit(gateway, change):
    path = history_of(gateway)
    path.write_bytes(damaged := change(path.read_bytes()))
    return damaged


def notices(gateway, text, *key):
    """Send a message, which has to be answered, and return whatever else was said."""
    result = gateway.chat(text, *key)
    assert result["outcome"] == "answered" and result["messages"][-1] == f"echo: {text}", result
    return "\n".join(result["messages"][:-1])


def talk(gateway):
    for text in WORDS:
        assert not notices(gateway, text)


@pytest.mark.fast
@pytest.mark.parametrize(
    ("change", "told", "known"),
    [
        (lambda data: b"x" + data[1:], "", WORDS),
        (lambda data: data + b'{"role": "assis', "", WORDS),
        (lambda data: data[:-5], "The end of", WORDS),
        (lambda data: data.replace(b"two", b't"o'), "Part of", ["one", "three"]),
        (lambda data: b"", "is gone", []),
    ],
    ids=["header", "half line", "shortened", "bad byte", "emptied"],
)
def test_next_message_is_answered_and_a_loss_is_told_once(gateway, model, change, told, known):
    talk(gateway.start())
    damaged = edit(gateway, change)
    assert gateway.chat("/help")["outcome"] == "answered"
    said = notices(gateway, "four")
    assert told in said and bool(said) == bool(told)
    copies = [path.read_bytes() for path in gateway.home.rglob("*.damaged")]
    assert copies == ([damaged] if damaged else [])
    gateway.stop()
    assert not notices(gateway.start(), "five")
    assert model.requests[-1].said == [*known, "four", "five"]


@pytest.mark.fast
def test_deleted_folder_of_histories_is_made_again(gateway):
    talk(gateway.start())
    shutil.rmtree(gateway.home / "histories")
    assert not notices(gateway, "hello", "another")
    assert "历史记录已丢失" in gateway.chat("你还记得吗")["messages"][0]
    assert (gateway.home / "histories").stat().st_mode & 0o077 == 0
