"""The format of a segment, and of a pointer into it.

A segment is a header and then its values, end to end. It never changes once it is stored.
"""

import secrets
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from resight_service.storage.keys import FORMAT_VERSION

FOLDER = "segments"
HEADER = f"resight segment {FORMAT_VERSION}\n".encode()

_POINTER_MARK = b"\0seg"  # no crop begins like this, and no other value is as short as a pointer
_POINTER_FORMAT = np.dtype(
    [
        ("mark", "S4"),
        ("segment", ">u8"),  # its id is this number in hexadecimal
        ("start", "<u4"),
        ("length", "<u4"),  # 0 for a value that is empty, or was lost
        ("checksum", "<u4"),  # CRC-32
    ]
)
_POINTER_BYTES = _POINTER_FORMAT.itemsize


def new_segment_id() -> str:
    return secrets.token_hex(8)


def blob_key(segment: str) -> str:
    return f"{FOLDER}/{segment}"


def pack(segment: str, values: Iterable[bytes]) -> tuple[bytes, list[bytes]]:
    """Return a segment's content, and the stored form of a pointer to each value."""
    content = bytearray(HEADER)
    pointers = []
    for value in values:
        fields = (_POINTER_MARK, int(segment, 16), len(content), len(value), zlib.crc32(value))
        pointers.append(np.array(fields, _POINTER_FORMAT).tobytes())
        content += value
    return bytes(content), pointers


def is_pointer(stored: bytes) -> bool:
    return len(stored) == _POINTER_BYTES and stored.startswith(_POINTER_MARK)


def parse_pointers(stored: Sequence[bytes]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(stored), _POINTER_FORMAT)


def segment_of(pointer: np.void) -> str:
    return f"{pointer['segment']:016x}"
