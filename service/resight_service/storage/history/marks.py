"""The marks on the hours that have changed in Redis since they were last written to a file."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping

from resight.common.times import DAY_US, HOUR_US
from resight_service.storage.client import Pipeline
from resight_service.storage.keys import CameraHour, Keys, camera_hour
from resight_service.storage.records import Record
from resight_service.telemetry.clock import wall_time_us

DAY_HOURS = DAY_US // HOUR_US

Marks = dict[str, dict[int, str]]  # each marked hour's stamp, by camera and then hour


def mark_changed(pipeline: Pipeline, keys: Keys, records: Iterable[Record]) -> None:
    """Queue the marking of these reports' hours. It belongs in the transaction that changes them."""
    hours = (camera_hour(record.camera, record.time_us) for record in records)
    mark_hours(pipeline, keys, hours, new_stamp(wall_time_us() / 1000))


def mark_hours(pipeline: Pipeline, keys: Keys, hours: Iterable[CameraHour], stamp: str) -> None:
    fields_by_day: dict[int, dict[str, str]] = defaultdict(dict)
    for camera, hour in hours:
        fields_by_day[hour // DAY_HOURS][numbered(hour, camera)] = stamp
    for day, fields in fields_by_day.items():
        pipeline.hset(keys.history_marks(day), mapping=fields)
        pipeline.zadd(keys.history_marked_days, {day: day})


def new_stamp(time_ms: float) -> str:
    """Return a mark's value, which tells when it was made, and whether it has been made again."""
    return f"{round(time_ms)}:{secrets.token_hex(3)}"


def stamp_time_ms(stamp: str) -> int:
    return int(stamp.partition(":")[0])


def numbered(number: int, camera: str) -> str:
    """Return the field of a hash for one camera's hour or day."""
    return f"{number}:{camera}"


def parse_marks(fields: Mapping[bytes, bytes]) -> Marks:
    marks: Marks = {}
    for field, stamp in fields.items():
        number, _, camera = field.decode().partition(":")
        marks.setdefault(camera, {})[int(number)] = stamp.decode()
    return marks


def hour_span(hour: int) -> tuple[int, int]:
    return hour * HOUR_US, (hour + 1) * HOUR_US
