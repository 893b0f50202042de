"""Protocol Buffers' wire format, which is too small to be worth a dependency and generated code."""

import struct
from collections.abc import Iterator
from typing import Any

_FIXED = {1: struct.Struct("<d"), 5: struct.Struct("<f")}


def fields(data: memoryview) -> Iterator[tuple[int, Any]]:
    """Each field's number and value: an integer, a float or bytes. Raises ValueError for anything else."""
    at, end = 0, len(data)
    while at < end:
        tag, at = _varint(data, at)
        kind, start = tag & 7, at
        if tag < 8 or kind not in (0, 1, 2, 5):
            raise ValueError(f"an unknown kind of field at byte {at}")
        if kind == 0:
            value, at = _varint(data, at)
            yield tag >> 3, value
            continue
        size, start = _varint(data, at) if kind == 2 else (_FIXED[kind].size, at)
        if not start <= (at := start + size) <= end:
            raise ValueError("a field runs past the end")
        yield tag >> 3, data[start:at] if kind == 2 else _FIXED[kind].unpack_from(data, start)[0]


def packed(data: memoryview) -> Iterator[int]:
    at = 0
    while at < len(data):
        value, at = _varint(data, at)
        yield value


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * shift
        if byte < 0x80:
            return value - (value >> 63 << 64), at + shift + 1
    raise ValueError("a number runs past the end")


class Message:
    """Fields by number. As in the format, one that is absent is zero or empty."""

    def __init__(self, data: memoryview | None = None) -> None:
        self._fields: dict[int, list[Any]] = {}
        for count, (number, value) in enumerate(fields(data) if data else ()):
            if count > 100_000:
                raise ValueError("a message has more than the limit of 100,000 fields")
            self._fields.setdefault(number, []).append(value)

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def all(self, number: int) -> list[Any]:
        return self._fields.get(number, [])

    def number(self, number: int) -> float:
        return self._fields.get(number, [0])[-1] + 0

    def texts(self, number: int) -> list[str]:
        return [str(value, "utf-8", "replace") for value in self.all(number)]

    def text(self, number: int) -> str:
        return "".join(self.texts(number)[-1:]).strip()[:200]

    def part(self, number: int) -> "Message":
        return Message(self._fields.get(number, [None])[-1])
