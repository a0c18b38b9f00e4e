"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from resight.common.caches import is_writable, user_cache_folder, user_folder, writable_cache_folder
from resight.common.errors import InputError, describe_failure
from resight_service.cli import (
    administration,
    descriptors,
    discovery,
    exporting,
    keys,
    learning,
    roles,
    scoring,
    survey,
)
from resight_service.cli.demo.command import demo
from resight_service.cli.setup.commands import check, preview
from resight_service.telemetry.logs import logs_json, one_line, set_up_logging

ADMINISTRATION_PANEL = "Looking after a service"
ROLES_PANEL = "One role, on a Redis that you run"
THREAD_LIMIT_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")

app = typer.Typer(
    help="Tell when a vehicle seen by one camera passes another, by appearance alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"resight {version('resight')}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Typer takes the options that come before a command from this signature."""


# `--help` lists the commands in this order.
for command in (
    demo,
    roles.serve,
    survey.match,
    check,
    preview,
    discovery.discover,
    learning.train,
    learning.evaluate,
    scoring.score,
    exporting.export_model,
):
    app.command()(command)
app.add_typer(descriptors.app, name="descriptors")
app.add_typer(keys.app, name="keys", rich_help_panel=ADMINISTRATION_PANEL)
for admin_command in (administration.reload, administration.backup, administration.restore):
    app.command(rich_help_panel=ADMINISTRATION_PANEL)(admin_command)
for role_command in (
    roles.api,
    roles.ingest,
    roles.builder,
    roles.matcher,
    roles.outputs,
    administration.alive,
):
    app.command(rich_help_panel=ROLES_PANEL)(role_command)


def main() -> None:
    """Run the command line. A mistake of the user's ends it with one line of text and status 1."""
    # The arrays are small and the roles are processes, so thread pools would only fight over cores.
    for variable in THREAD_LIMIT_VARIABLES:
        os.environ.setdefault(variable, "1")
    _give_matplotlib_a_folder()
    set_up_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM then cleans up as Ctrl-C does
    try:
        app(prog_name="resight")
    except (InputError, OSError) as error:
        message = describe_failure(error)
        if logs_json():
            logging.getLogger(__name__).error("%s", message)
            sys.exit(1)
        sys.exit(f"resight: {one_line(message)}")


def _give_matplotlib_a_folder() -> None:
    """With a read-only home, each process would otherwise warn, and list all the fonts again."""
    if not is_writable(user_folder("XDG_CONFIG_HOME", ".config")) or not is_writable(user_cache_folder()):
        with suppress(OSError):
            os.environ.setdefault("MPLCONFIGDIR", str(writable_cache_folder() / "matplotlib"))
