"""Progress bars and output files for the commands."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rich.progress
from rich.console import Console

from resight.common.errors import InputError
from resight.common.progress import Progress
from resight_service.telemetry.logs import one_line


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar on standard error for each stage."""
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    bars, tasks = rich.progress.Progress(*columns, console=Console(stderr=True)), {}

    def update(stage: str, share: float) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(one_line(stage), total=1)
            bars.start()
        bars.update(tasks[stage], completed=share)

    try:
        yield update
    finally:
        if tasks:
            bars.stop()


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Where to write a result. A bad path fails before the work, and a failed run spares the old file."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    device = path.exists() and not path.is_file()  # /dev/stdout and the like cannot be replaced
    target = path if device else path.resolve()
    draft = path if device else target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        if not device:
            draft.touch()
        yield draft
        if not device:
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if not device and draft.exists():
            draft.unlink()
