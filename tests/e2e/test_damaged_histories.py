"""A damaged history is mended before the next message, and the person hears once of any loss."""

import json
import shutil
import threading
from pathlib import Path

import psutil
import pytest
from support import asked, bash, install_extension, worker_pids

from pi_gateway.gateway.conversations import history
from pi_gateway.gateway.testing import Fail, Say, eventually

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
def test_loss_that_a_command_found_is_told_with_the_next_message(gateway):
    talk(gateway.start())
    edit(gateway, lambda data: data[:-5])
    gateway.chat("/think default")
    gateway.stop()
    assert "The end of" in notices(gateway.start(), "four")
    assert not notices(gateway, "five")


@pytest.mark.fast
def test_few_characters_that_are_removed_from_a_message_are_no_loss(gateway, model):
    talk(gateway.start())
    edit(gateway, lambda data: data.replace(b"echo: two", b"echo"))
    assert not notices(gateway, "four")
    assert model.requests[-1].said == [*WORDS, "four"]


def during_a_turn(gateway, model, damage, reply="slow"):
    """Damage the history while the agent is at work, and queue "next" behind that turn."""
    model.expect(Say(reply, until=(release := threading.Event())))
    count = len(model.requests)
    gateway.submit("lost")
    asked(model, count + 1)
    id = gateway.submit("next")
    damage(history_of(gateway))
    release.set()
    return "\n".join(gateway.result(id)["messages"][:-1])


@pytest.mark.fast
def test_history_that_is_deleted_during_a_turn_is_said_to_be_gone(gateway, model):
    talk(gateway.start())
    assert "is gone" in during_a_turn(gateway, model, Path.unlink)
    assert model.requests[-1].said == ["next"]


def test_damaged_copy_costs_the_database_only_the_running_turn(node, model):
    gateway, known = node(), [*WORDS]
    talk(gateway)
    for damage in (Path.unlink, lambda path: path.write_bytes(b"")):
        assert "The end of" in during_a_turn(gateway, model, damage)
        assert model.requests[-1].said == (known := [*known, "next"])
        damage(history_of(gateway))
        assert not notices(gateway, "at once")
        assert model.requests[-1].said == (known := [*known, "at once"])
    gateway.stop()
    assert not notices(gateway.start(), "last")
    assert model.requests[-1].said == [*known, "last"]


@pytest.mark.fast
def test_deleted_folder_of_histories_is_made_again(gateway):
    talk(gateway.start())
    shutil.rmtree(gateway.home / "histories")
    assert not notices(gateway, "hello", "another")
    assert "历史记录已丢失" in gateway.chat("你还记得吗")["messages"][0]
    assert (gateway.home / "histories").stat().st_mode & 0o077 == 0


@pytest.mark.fast
def test_retry_after_a_repair_cuts_off_exactly_the_failed_turn(gateway, model, release):
    talk(gateway.start())
    edit(gateway, lambda data: data.replace(b"one", b'o"e'))
    gateway.chat("/think default")
    model.expect(Say(until=release))
    id = gateway.submit("four")
    asked(model, 4)
    gateway.chat("/stop")
    assert gateway.result(id)["outcome"] == "stopped"
    edit(gateway, lambda data: data.replace(b"two", b't"o'))
    gateway.chat("/think default")
    assert gateway.chat("/retry")["outcome"] == "answered"
    assert model.requests[-1].said == ["three", "four"]


@pytest.mark.fast
def test_damaged_files_go_with_their_conversation(gateway):
    talk(gateway.start())
    for _ in range(4):
        edit(gateway, lambda data: data + b"half")
        assert not notices(gateway, "again")
    assert len(list((gateway.home / "histories").iterdir())) == 4
    gateway.http.delete("/api/sessions/test").raise_for_status()
    assert not list((gateway.home / "histories").iterdir())


@pytest.mark.fast
def test_history_that_cannot_be_mended_yet_is_left_as_it_is(gateway, model, monkeypatch):
    def fail(path, data):
        raise OSError(28, "No space left on device")

    talk(gateway.start())
    damaged = edit(gateway, lambda data: data[:-5])
    with monkeypatch.context() as patch:
        patch.setattr(history, "write_atomically", fail)
        assert "No space left" in gateway.chat("refused")["error"]
    assert history_of(gateway).read_bytes() == damaged
    assert "The end of" in notices(gateway, "four")
    assert model.requests[-1].said == [*WORDS, "four"]
    assert len(list(gateway.home.rglob("*.damaged*"))) == 1


@pytest.mark.fast
def test_history_that_cannot_be_opened_is_named_and_loses_nothing(gateway, model):
    talk(gateway.start())
    path = history_of(gateway)
    kept = path.rename(path.with_suffix(".kept"))
    path.mkdir()  # Unlike a file without permissions, this stops root too.
    assert "(Is a directory); /new starts another" in gateway.chat("refused")["reply"]
    assert gateway.chat("/help")["outcome"] == "answered"
    assert path.name in gateway.log and "Traceback" not in gateway.log
    path.rmdir()
    kept.rename(path)
    assert not notices(gateway, "four")
    assert model.requests[-1].said == [*WORDS, "four"]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="it limits another process")
def test_real_pi_remembers_all_that_survived(gateway, model):
    install_extension(gateway, 'process.on("SIGXFSZ", () => {});')  # A full disk sends no signal.
    model.expect(bash("echo result"), "echo: zero")
    gateway.start().chat("zero")
    talk(gateway)

    # pi's disk is full in the middle of the reply.
    pi, path = psutil.Process(worker_pids(gateway)[0]), history_of(gateway)
    limits = pi.rlimit(psutil.RLIMIT_FSIZE)
    pi.rlimit(psutil.RLIMIT_FSIZE, (path.stat().st_size + 2000, limits[1]))
    model.expect("long " * 1000)
    assert "the gateway's disk" in gateway.chat("four")["error"]
    assert [each["kind"] for each in gateway.transcript()[-2:]] == ["narration", "notice"]
    pi.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert "The end of" in notices(gateway, "five")
    known = model.requests[-1].said
    assert known == ["zero", *WORDS, "four", "five"]

    # pi declares a lost system prompt anew, and the person has lost nothing.
    system = model.requests[-1].system
    edit(gateway, lambda data: data.replace(b"expert", b'exp"rt', 1))
    assert not notices(gateway, "six")
    assert model.requests[-1].system == system and "bash" in json.dumps(model.requests[-1].tools)

    edit(gateway, lambda data: data.replace(b"echo result", b"echo" + bytes(7), 1))
    shutil.rmtree(gateway.workspace)
    model.expect(bash("echo here"), "echo: seven")
    assert "Part of" in notices(gateway, "seven")
    assert model.requests[-1].said == [*known, "six", "seven"]
    assert model.requests[-1].results == ["here\n"]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="it limits another process")
def test_retry_that_pi_gives_up_on_a_full_disk_is_no_silence(gateway, model):
    install_extension(gateway, 'process.on("SIGXFSZ", () => {});')
    gateway.start().chat("one")
    model.expect(Fail(503))
    gateway.chat("two")
    path = history_of(gateway)
    asked_for, failure, note_of_retry, _ = path.read_bytes().splitlines(keepends=True)[-4:]
    assert b"context_edit" in note_of_retry

    pi = psutil.Process(worker_pids(gateway)[0])
    limits = pi.rlimit(psutil.RLIMIT_FSIZE)
    room = len(asked_for + failure) + len(note_of_retry) // 2
    pi.rlimit(psutil.RLIMIT_FSIZE, (path.stat().st_size + room, limits[1]))
    model.expect(Fail(503))
    result = gateway.chat("six")
    assert result["outcome"] == "failed" and "HTTP 503" in result["reply"]
    pi.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert not notices(gateway, "ten")
    assert model.requests[-1].said == ["one", "two", "ten"]


def test_history_that_is_damaged_in_the_database_is_mended_there(node, postgres, model):
    def forget_copy():
        eventually(lambda: not postgres.execute("SELECT 1 FROM claims"))
        history_of(gateway).unlink()

    gateway = node()
    talk(gateway)
    postgres.execute(
        "UPDATE histories SET data = overlay(data PLACING '\"' FROM position('echo: two' IN data)),"
        " saved = now() WHERE position('echo: two' IN data) > 0"
    )
    forget_copy()
    assert "Part of" in notices(gateway, "four")
    forget_copy()
    assert not notices(gateway, "five")
    assert model.requests[-1].said == [*WORDS, "four", "five"]
    assert len(list(gateway.home.rglob("*.damaged*"))) == 1
