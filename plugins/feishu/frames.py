"""Encoding and decoding ``pbbp2.Frame``, the long connection's only protobuf message."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import Self

CONTROL, DATA = 0, 1

_SEQ_ID, _LOG_ID, _SERVICE, _METHOD, _HEADER, _PAYLOAD = 1, 2, 3, 4, 5, 8
_KEY, _VALUE = 1, 2
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}

_MAX_PIECES = 64
_MAX_UNFINISHED = 16

Field = tuple[int, int | bytes]


@dataclass(frozen=True, slots=True, kw_only=True)
class Frame:
    """One message on the long connection: a ping, a pong, an event or an acknowledgement."""

    service: int
    method: int
    headers: dict[str, str] = field(default_factory=dict)
    payload: bytes = b""
    seq_id: int = 0
    log_id: int = 0
    others: tuple[Field, ...] = ()
    """The fields that we do not use. They are kept because an acknowledgement echoes its frame."""

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Parse a frame. Raise ValueError if it is malformed."""
        numbers, headers, payload, others = {}, {}, b"", []
        for number, value in _read(data):
            if isinstance(value, int) and number <= _METHOD:
                numbers[number] = value
            elif isinstance(value, bytes) and number == _HEADER:
                pair = {n: text.decode() for n, text in _read(value) if isinstance(text, bytes)}
                headers[pair.get(_KEY, "")] = pair.get(_VALUE, "")
            elif isinstance(value, bytes) and number == _PAYLOAD:
                payload = value
            else:
                others.append((number, value))
        return cls(
            seq_id=numbers.get(_SEQ_ID, 0),
            log_id=numbers.get(_LOG_ID, 0),
            service=numbers.get(_SERVICE, 0),
            method=numbers.get(_METHOD, CONTROL),
            headers=headers,
            payload=payload,
            others=tuple(others),
        )

    def encode(self) -> bytes:
        pairs = (_write((_KEY, k.encode()), (_VALUE, v.encode())) for k, v in self.headers.items())
        return _write(
            # These four are required, so they are written even when zero.
            (_SEQ_ID, self.seq_id),
            (_LOG_ID, self.log_id),
            (_SERVICE, self.service),
            (_METHOD, self.method),
            *((_HEADER, pair) for pair in pairs),
            *([(_PAYLOAD, self.payload)] if self.payload else []),
            *self.others,
        )


class Assembler:
    """Joins the pieces of large events, which may come in any order.

    It holds at most ``_MAX_UNFINISHED`` incomplete events, and drops the stalest.
    """

    def __init__(self) -> None:
        self._unfinished: dict[str, dict[int, bytes]] = {}

    def add(self, frame: Frame) -> bytes | None:
        """Add a frame, and return the whole payload if it is now complete.

        Raise ValueError if the frame's piece numbers are invalid.
        """
        count, index = int(frame.headers.get("sum", 1)), int(frame.headers.get("seq", 0))
        if count <= 1:
            return frame.payload
        if not 0 <= index < count <= _MAX_PIECES:
            raise ValueError(f"piece {index} of {count}")
        id = frame.headers.get("message_id", "")
        pieces = self._unfinished.pop(id, {}) | {index: frame.payload}
        if all(each in pieces for each in range(count)):
            return b"".join(pieces[each] for each in range(count))
        self._unfinished[id] = pieces
        if len(self._unfinished) > _MAX_UNFINISHED:  # Never acknowledged, so it comes again.
            del self._unfinished[next(iter(self._unfinished))]
        return None


def _read(data: bytes) -> Iterator[Field]:
    source = BytesIO(data)
    while source.tell() < len(data):
        number, kind = divmod(_read_varint(source), 8)
        if kind == _VARINT:
            yield number, _read_varint(source)
        elif kind == _SIZED and (size := _read_varint(source)) <= len(data) - source.tell():
            yield number, source.read(size)
        elif kind in _FIXED_BYTES:
            source.read(_FIXED_BYTES[kind])
        else:
            raise ValueError("a field is malformed")


def _read_varint(source: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := source.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a number does not end")


def _write(*fields: Field) -> bytes:
    return b"".join(
        _varint(number * 8 + _VARINT) + _varint(value)
        if isinstance(value, int)
        else _varint(number * 8 + _SIZED) + _varint(len(value)) + value
        for number, value in fields
    )


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])
