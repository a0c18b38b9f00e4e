"""The classes and lines of archived reports, which are stored beside their rows.

Only a report that has a class or a line has a label row, so an hour of format version 1 just has none.
"""

import json
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from resight.analytics.passes import NO_LABELS, Labels, report_tag
from resight.common.arrays import Integers
from resight.common.times import HOUR_US
from resight_service.storage.keys import short_code
from resight_service.storage.passes import labels_of
from resight_service.storage.records import Record

LABEL_FORMAT = np.dtype(
    [
        ("time_in_hour_us", "<u4"),
        ("tag", "<u2"),  # with the time, this names the report's row
        ("code", "V6"),  # the short code of its labels' JSON
    ]
)


def encode_labels(records: Iterable[Record]) -> tuple[bytes, dict[bytes, str]]:
    """Return the label rows of one camera and hour, and the JSON that each code in them stands for."""
    rows = []
    texts_by_code = {}
    for record in records:
        if labels_of(record) != NO_LABELS:
            text = json.dumps(labels_of(record))
            texts_by_code[short_code(text)] = text
            rows.append((record.time_us % HOUR_US, report_tag(record.id), short_code(text)))
    return np.array(rows, LABEL_FORMAT).tobytes(), texts_by_code


def decode_labels(
    rows: NDArray[np.void], content: bytes | None, texts_by_code: Mapping[bytes, bytes]
) -> tuple[list[Labels], Integers]:
    """Return the distinct labels of one camera and hour, and which of them each of these rows has."""
    label_rows = np.frombuffer(content or b"", LABEL_FORMAT)
    labels = [NO_LABELS, *(tuple(json.loads(text)) for text in texts_by_code.values())]
    if not len(label_rows):
        return labels, np.zeros(len(rows), np.int64)

    label_names = label_rows["time_in_hour_us"].astype(np.int64) << 16 | label_rows["tag"]
    row_names = rows["time_us"] % HOUR_US << 16 | rows["tag"]
    order = np.argsort(label_names)
    nearest = order[label_names.searchsorted(row_names, sorter=order).clip(max=len(order) - 1)]
    numbers = {code: number for number, code in enumerate(texts_by_code, 1)}
    which = np.array([numbers[code] for code in label_rows["code"].tolist()])
    return labels, np.where(label_names[nearest] == row_names, which[nearest], 0)
