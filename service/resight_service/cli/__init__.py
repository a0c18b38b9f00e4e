"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import logging
import os
import signal
import sys
from typing import Annotated

import typer

from resight.common.errors import InputError
from resight_service.cli import (
    administration,
    descriptors,
    discovery,
    learning,
    roles,
    scoring,
    survey,
)
from resight_service.cli.demo.command import demo
from resight_service.cli.setup.commands import check, preview
from resight_service.telemetry.logs import logs_json, one_line, set_up_logging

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
):
    app.command()(command)
app.add_typer(descriptors.app, name="descriptors")
app.add_typer(administration.keys, name="keys", rich_help_panel="Looking after a service")
for chore in (administration.reload, administration.backup, administration.restore):
    app.command(rich_help_panel="Looking after a service")(chore)
for role in (roles.api, roles.ingest, roles.builder, roles.matcher, administration.alive):
    app.command(rich_help_panel="One role, on a Redis that you run")(role)


def main() -> None:
    # The arrays are small and the roles are processes, so thread pools would only fight over cores.
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    set_up_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up, as Ctrl-C does
    try:
        app(prog_name="resight")
    except InputError as error:
        if logs_json():
            logging.getLogger(__name__).error("%s", error)
            sys.exit(1)
        sys.exit(f"resight: {one_line(str(error))}")
