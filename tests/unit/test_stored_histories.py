"""Two daemons' copies of one history in PostgreSQL."""

import itertools
import os
import random
import tracemalloc
from contextlib import ExitStack, contextmanager

import anyio
import pytest

from pi_gateway.gateway.cluster import histories
from pi_gateway.gateway.cluster.connection import connected
from pi_gateway.gateway.cluster.schema import migrate
from pi_gateway.gateway.conversations import history

NAME = "one.jsonl"
HEADER = b'{"type": "session"}\n'
MB = 1024 * 1024
TICKS = itertools.count(1)


class Node:
    def __init__(self, db, folder):
        self.db, self.path = db, folder / NAME
        self.stored = histories.StoredHistories(db, folder)
        self.stored.clear_copies()

    def entries(self):
        return self.path.read_bytes().partition(b"\n")[2] if self.path.exists() else b""

    def version(self):
        return history.HistoryFile(self.path).version()

    def fetch(self):
        with self.db.transaction():
            self.stored.fetch(NAME)

    def save(self, name=NAME):
        with self.db.transaction():
            self.stored.save(name, history.length(self.path))

    def write(self, entries, header=HEADER):
        """Change the file in place, and its time too, however coarse the clock is."""
        self.path.write_bytes(header + entries)
        os.utime(self.path, (0, next(TICKS)))

    def turn(self, added, rewind_to=None):
        self.fetch()
        if rewind_to is not None:
            self.write(self.entries()[:rewind_to])
            self.save()
        self.write(self.entries() + added)
        self.save()


@pytest.fixture
def nodes(postgres, tmp_path):
    with ExitStack() as stack:
        dbs = [stack.enter_context(connected(postgres.url, id, migrate)) for id in (1, 2)]
        for db in dbs:
            db.execute("SET synchronous_commit = off")
        yield [Node(db, tmp_path / str(index)) for index, db in enumerate(dbs)]


@pytest.fixture
def fetched(monkeypatch):
    """Every chunk that has come from the database into a file."""
    chunks, replace_after = [], history.replace_after

    def record(path, kept, new):
        chunks.extend(new := list(new))
        replace_after(path, kept, new)

    monkeypatch.setattr(history, "replace_after", record)
    return chunks


def dump(db):
    """Return a function that restores the table and its sequence as they are now."""
    rows = db.execute("SELECT * FROM histories").fetchall()
    (last,) = db.execute("SELECT last_value FROM histories_seq_seq").fetchone()

    def restore():
        db.execute("DELETE FROM histories")
        for row in rows:
            db.execute("INSERT INTO histories VALUES (?, ?, ?, ?, ?)", row)
        db.execute("SELECT setval('histories_seq_seq', ?)", (last,))

    return restore


@pytest.mark.parametrize("seed", range(3))
def test_fetched_copy_is_the_stored_history_whatever_came_before(nodes, seed, monkeypatch):
    monkeypatch.setattr(history, "_CHUNK_BYTES", 40)
    chance, truth, db = random.Random(seed), b"", nodes[0].db
    dumps = [(dump(db), truth)]

    def text():  # With few sizes, different histories often have the same length.
        return b"".join(b"%019d\n" % chance.getrandbits(60) for _ in range(chance.randrange(4)))

    for _ in range(250):
        node, cut = chance.choice(nodes), chance.randrange(0, len(truth) + 1, 20)
        match chance.choice(["turn"] * 5 + ["rewind", "crash", "edit", "erase", "dump", "restore"]):
            case "turn" | "rewind" as step:
                was_right, before = truth and node.entries() == truth, node.version()
                was_right = was_right and history.has_header(node.path)
                node.fetch()
                assert node.entries() == truth and (not truth or history.has_header(node.path))
                assert not was_right or node.version() == before
                cut = cut if step == "rewind" else None
                node.turn(added := text(), cut)
                truth = truth[:cut] + added
            case "crash":
                node.fetch()
                with pytest.raises(InterruptedError), node.db.transaction():
                    node.write(chance.choice([truth[:cut], truth + text()]))
                    node.save()
                    raise InterruptedError
            case "edit":
                old, new = node.entries(), text()
                edits = [old + new, old[:cut], old[:cut] + new + old[cut + len(new) :]]
                node.write(chance.choice(edits), chance.choice([HEADER, HEADER, b"?\n", b""]))
            case "erase":
                db.execute("DELETE FROM histories")
                node.stored.remove_copies([NAME])
                truth = b""
            case "dump":
                dumps.append((dump(db), truth))
            case "restore":
                restore, truth = chance.choice(dumps)
                restore()


def test_only_what_a_copy_lacks_is_fetched(nodes, fetched):
    here, there = nodes

    def news():
        fetched.clear()
        here.fetch()
        return b"".join(fetched)

    here.turn(b"one\n")
    there.turn(b"two\n")
    assert news() == b"two\n"
    there.turn(b"2\n3\n", rewind_to=4)
    assert news() == b"2\n3\n"
    there.turn(b"three\n", rewind_to=6)
    assert news() == b"three\n"
    here.write(here.entries() + b"pi's last word\n")
    there.turn(b"four\n")
    assert news() == b"four\n" and here.entries() == b"one\n2\nthree\nfour\n"


def test_unchanged_copy_is_brought_up_to_date_without_being_read(nodes, monkeypatch):
    monkeypatch.delattr(history, "matching_length")
    for node in nodes * 3:
        node.turn(b"line\n")
    nodes[0].turn(b"again\n", rewind_to=25)
    nodes[1].fetch()
    assert nodes[1].entries() == b"line\n" * 5 + b"again\n"


@pytest.mark.parametrize("entries", [b"", b"one\n"])
def test_right_copy_is_not_touched_even_if_it_has_been_forgotten(nodes, entries, monkeypatch):
    monkeypatch.setattr(histories, "_COPIES_REMEMBERED", 1)
    node = nodes[0]
    node.turn(entries)
    before = node.version()
    node.save("another.jsonl")
    node.fetch()
    assert node.version() == before


def test_restored_database_that_repeats_a_number_does_not_pass_for_the_old_one(nodes):
    here, there = nodes
    here.turn(b"one\n")
    restore = dump(here.db)
    here.turn(b"old\n")
    restore()
    there.turn(b"new\n")
    here.fetch()
    assert here.entries() == b"one\nnew\n"


def test_mended_history_replaces_the_stored_one_even_after_a_failed_commit(nodes, tmp_path):
    here, there = nodes
    one, two, three = (b'{"type": "custom", "id": "%d", "parentId": null}\n' % n for n in range(3))
    here.turn(one + b"?\n" + two)
    there.fetch()
    history.mend(here.path, tmp_path, 0, 0)
    here.stored.note_mended(NAME)
    with here.path.open("ab") as file:
        file.write(three)
    with pytest.raises(InterruptedError), here.db.transaction():
        here.save()
        raise InterruptedError
    here.save()
    there.fetch()
    assert there.entries() == one + two + three


def test_copy_that_shrinks_during_a_turn_does_not_shorten_the_stored_history(nodes):
    here, _ = nodes
    here.turn(b"one\ntwo\n")
    here.write(b"on")
    with here.db.transaction():
        here.stored.save(NAME, 8)
    here.fetch()
    assert here.entries() == b"one\ntwo\n"


def test_copy_that_is_replaced_during_a_turn_does_not_replace_the_stored_history(nodes):
    here, there = nodes
    here.turn(b"one\ntwo\n")
    here.path.rename(here.path.with_suffix(".old"))
    here.write(b"o?e\ntwo\nthree\n")
    here.save()
    for node in (here, there):
        node.fetch()
        assert node.entries() == b"one\ntwo\nthree\n"


def test_restoring_goes_by_checksums_and_keeps_what_follows_a_sound_copy(nodes):
    here, _ = nodes
    here.turn(b"one\n")
    before = here.path.stat()
    for written, restored in ((b"o?e\n", b"one\n"), (b"one\ntwo\n", b"one\ntwo\n")):
        here.write(written)
        os.utime(here.path, ns=(0, before.st_mtime_ns))
        with here.db.transaction():
            assert here.stored.restore(NAME) == 4
        assert here.entries() == restored


def test_piece_that_pruning_missed_is_not_taken_for_a_history(nodes):
    here, there = nodes
    here.turn(b"one\n")
    here.turn(b"two\n")
    here.db.execute("DELETE FROM histories WHERE start = 0")
    there.turn(b"a longer beginning\n")
    here.fetch()
    assert here.entries() == there.entries() == b"a longer beginning\n"


def test_line_that_pi_adds_during_a_fetch_is_not_left_among_the_entries(tmp_path):
    def chunks():
        for chunk in (b"a" * MB, b"b\n"):
            yield chunk
            with path.open("ab") as file:
                file.write(b"pi's last word\n")

    (path := tmp_path / NAME).write_bytes(HEADER + b"one\n")
    history.replace_after(path, 4, chunks())
    assert path.read_bytes() == HEADER + b"one\n" + b"a" * MB + b"b\n"


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 6 * MB
    finally:
        tracemalloc.stop()


def test_large_history_is_never_held_in_memory(nodes, tmp_path):
    here, there = nodes
    entries = b"".join(b"%01023d\n" % line for line in range(16_000))
    here.write(entries)
    with little_memory():
        here.save()
    here.db.execute(
        "WITH old AS (DELETE FROM histories RETURNING start, data)"
        " INSERT INTO histories (name, start, data)"
        " SELECT ?, 0, string_agg(data, '' ORDER BY start) FROM old",
        (NAME,),
    )
    with little_memory():
        here.fetch()
        there.fetch()
        anyio.run(history.HistoryFile(there.path).prepare, tmp_path)
    assert here.entries() == there.entries() == entries
