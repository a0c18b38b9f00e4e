"""Progress bars and output files for the commands."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import rich.progress
from rich.console import Console

from resight.common.errors import InputError
from resight.common.progress import Progress
from resight_service.telemetry.logs import one_line


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Yield a progress callback that shows a bar on standard error for each stage."""
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    bars = rich.progress.Progress(*columns, console=Console(stderr=True))
    tasks: dict[str, rich.progress.TaskID] = {}  # by stage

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
    """Yield a draft file to write, which replaces `path` if the block succeeds.

    A bad path therefore fails before the work starts, and a failed run leaves the old file as it was.
    A device such as /dev/stdout cannot be replaced, so it is yielded itself.
    """
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    is_device = path.exists() and not path.is_file()
    try:
        with nullcontext(path) if is_device else _draft_of(path.resolve()) as draft:
            yield draft
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    draft.touch()
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
