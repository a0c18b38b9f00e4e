"""The history's Parquet files, which DuckDB writes and reads. docs/reference/history.md has the schema."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from resight.common.spans import Span
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.history.rows import NO_CAMERA, ROW, Names, Rows, new_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FILE_VERSION = 1
ROW_GROUP_ROWS = 20_480  # a query for one camera reads only the groups that hold it

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,  # all that is needed is built in, so nothing is ever downloaded
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,  # it goes by path, and the paths here are used again
    "temp_directory": "",
    "threads": 1,  # the other cores are for matching
}

# Lists in DuckDB count from 1, and their item 0 is null.
_WRITE = f"""
COPY (
    SELECT
        $cameras[camera + 1] AS camera,
        make_timestamptz(time_us) AS "time",
        tag,
        ($classes::VARCHAR[])[label + 1] AS class,
        nullif(heading_deg, 'nan'::FLOAT) AS heading_deg,
        ($entry_lines::VARCHAR[])[label + 1] AS entry_line,
        ($exit_lines::VARCHAR[])[label + 1] AS exit_line,
        $cameras[from_camera + 1] AS from_camera,
        if(from_camera >= 0, make_timestamptz(from_time_us), NULL) AS from_time,
        if(from_camera >= 0, from_tag, NULL) AS from_tag,
        if(from_camera >= 0, (time_us - from_time_us) / 1e6, NULL) AS travel_time_s,
        make_timestamptz(nullif(retained_from_s, 0)::BIGINT * 1000000) AS retained_from
    FROM new_rows
) TO $path (
    FORMAT parquet,
    COMPRESSION zstd,
    ROW_GROUP_SIZE {ROW_GROUP_ROWS},
    KV_METADATA {{resight_history_version: '{FILE_VERSION}'}},
    USE_TMP_FILE false
)
"""

# Grouping gives each text once, and the numbers as arrays.
_READ = """
SELECT
    camera, class, entry_line, exit_line, from_camera,
    list(epoch_us("time")) AS time_us,
    list(tag) AS tag,
    list(coalesce(heading_deg, 'nan'::FLOAT)) AS heading_deg,
    list(coalesce(epoch_us(from_time), 0)) AS from_time_us,
    list(coalesce(from_tag, 0)) AS from_tag,
    list(coalesce(epoch_us(retained_from) // 1000000, 0)) AS retained_from_s
FROM read_parquet($path)
WHERE camera IN (SELECT unnest($cameras))
    AND "time" >= make_timestamptz($start_us::BIGINT) AND "time" < make_timestamptz($end_us::BIGINT)
GROUP BY camera, class, entry_line, exit_line, from_camera
"""
_TEXTS = ("camera", "class", "entry_line", "exit_line", "from_camera")
_NUMBERS = ("time_us", "tag", "heading_deg", "from_time_us", "from_tag", "retained_from_s")


def encode(rows_by_camera: Mapping[str, Rows], names: Names) -> bytes:
    """Return a file of these rows, in the order given."""
    rows = np.concatenate(list(rows_by_camera.values()))
    columns = {field: np.ascontiguousarray(rows[field]) for field in ROW.names or ()}
    codes = [names.cameras.code(camera) for camera in rows_by_camera]
    columns["camera"] = np.repeat(codes, [len(camera_rows) for camera_rows in rows_by_camera.values()])
    classes, entry_lines, exit_lines = map(list, zip(*names.labels.names(), strict=True))
    texts = {
        "cameras": names.cameras.names(),
        "classes": classes,
        "entry_lines": entry_lines,
        "exit_lines": exit_lines,
    }
    with _connect("write a file of the history") as connection, tempfile.TemporaryFile() as file:
        connection.register("new_rows", columns)
        connection.execute(_WRITE, {**texts, "path": f"/dev/fd/{file.fileno()}"})
        file.seek(0)
        return file.read()


def decode(name: str, content: bytes, cameras: Collection[str], span: Span, names: Names) -> dict[str, Rows]:
    """Return a file's rows of some cameras in a span, in no order."""
    start_us, end_us = span
    # A temporary file has no name, so no copy outlasts a deletion if this process is killed.
    with _connect(f"read the history's file {name}") as connection, tempfile.TemporaryFile() as file:
        file.write(content)
        file.flush()
        chosen = {"cameras": list(cameras), "start_us": start_us, "end_us": end_us}
        groups = connection.execute(_READ, {**chosen, "path": f"/dev/fd/{file.fileno()}"}).fetchnumpy()

    numbers_by_camera = defaultdict(list)
    labels = []
    from_cameras = []
    texts = zip(*(groups[column].tolist() for column in _TEXTS), strict=True)
    for number, (camera, vehicle_class, entry_line, exit_line, from_camera) in enumerate(texts):
        numbers_by_camera[camera].append(number)
        labels.append(names.labels.code((vehicle_class, entry_line, exit_line)))
        from_cameras.append(NO_CAMERA if from_camera is None else names.cameras.code(from_camera))

    rows_by_camera = {}
    for camera, numbers in numbers_by_camera.items():
        sizes = [len(groups["tag"][number]) for number in numbers]
        rows = new_rows(sum(sizes))
        for field in _NUMBERS:
            rows[field] = np.concatenate([groups[field][number] for number in numbers])
        rows["label"] = np.repeat([labels[number] for number in numbers], sizes)
        rows["from_camera"] = np.repeat([from_cameras[number] for number in numbers], sizes)
        rows_by_camera[camera] = rows
    return rows_by_camera


@contextmanager
def _connect(purpose: str) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    try:
        with database().cursor() as connection:
            yield connection
    except (duckdb.Error, OSError) as error:
        raise BlobStoreError(f"cannot {purpose}: {error}") from error


@cache
def database() -> "DuckDBPyConnection":
    """Return this process's DuckDB, which holds no data."""
    import duckdb  # here, as it takes time and memory that most processes need not spend

    return duckdb.connect(config=_SETTINGS)
