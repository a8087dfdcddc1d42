import logging
import tempfile
from contextlib import closing
from logging.handlers import RotatingFileHandler
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.gateway.operations.log_tail import LogTail


@settings(max_examples=40)
@given(st.integers(0, 12), st.integers(0, 15), st.lists(st.integers(0, 12), max_size=4))
def test_each_line_is_shown_once_and_in_order_across_rotations(earlier, count, bursts):
    with tempfile.TemporaryDirectory() as folder:
        path, written = Path(folder, "gateway.log"), []
        log = RotatingFileHandler(path, maxBytes=25, backupCount=5, delay=True)

        def write(lines):
            for _ in range(lines):
                log.emit(logging.makeLogRecord({"msg": f"line {len(written):02}"}))
                written.append(f"line {len(written):02}\n".encode())

        with closing(log), closing(LogTail(path)) as tail:
            write(earlier)
            shown = list(tail.last(count))
            for lines in bursts:
                write(lines)
                shown += tail.added()
        assert shown == written[max(earlier - count, 0) :]


def test_half_a_line_waits_for_its_end_and_an_emptied_or_deleted_log_is_followed(tmp_path):
    (path := tmp_path / "gateway.log").write_bytes(b"one\ntw")
    with closing(LogTail(path)) as tail:
        assert [*tail.last(5), *tail.added()] == [b"one\n"]
        with path.open("ab") as file:
            file.write(b"o\n")
        assert list(tail.added()) == [b"two\n"]
        path.write_bytes(b"3\n")
        assert list(tail.added()) == [b"3\n"]
        path.unlink()
        assert not list(tail.added())
        path.write_bytes(b"four\n")
        assert list(tail.added()) == [b"four\n"]
