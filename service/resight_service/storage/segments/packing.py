"""The format of a segment, and of a pointer into it.

A segment is a header and then its values, end to end. It never changes once it is stored.
"""

import secrets
import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from resight_service.storage.keys import FORMAT_VERSION

FOLDER = "segments"
HEADER = f"resight segment {FORMAT_VERSION}\n".encode()

_POINTER_MARK = b"\0seg"  # no crop begins like this, and no other value is as short as a pointer
_POINTER_FORMAT = struct.Struct("<4s8sIII")


class Pointer(NamedTuple):
    """Where a value is. One of length 0 stands for a value that is empty, or was lost."""

    segment: str
    start: int
    length: int
    checksum: int  # CRC-32


def new_segment_id() -> str:
    return secrets.token_hex(8)


def blob_key(segment: str) -> str:
    return f"{FOLDER}/{segment}"


def pack(segment: str, values: Iterable[bytes]) -> tuple[bytes, list[bytes]]:
    """Return a segment's content, and the stored form of a pointer to each value."""
    content = bytearray(HEADER)
    pointers = []
    for value in values:
        fields = (_POINTER_MARK, bytes.fromhex(segment), len(content), len(value), zlib.crc32(value))
        pointers.append(_POINTER_FORMAT.pack(*fields))
        content += value
    return bytes(content), pointers


def parse_pointer(stored: bytes | None) -> Pointer | None:
    """Return the pointer that a stored value is, or None if it is not one."""
    if not stored or len(stored) != _POINTER_FORMAT.size or not stored.startswith(_POINTER_MARK):
        return None
    _, segment, start, length, checksum = _POINTER_FORMAT.unpack(stored)
    return Pointer(segment.hex(), start, length, checksum)
