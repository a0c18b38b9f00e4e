"""Runs one role in a child process that the supervisor can watch and start again."""

import ctypes
import logging
import multiprocessing
import signal
import sys
from collections.abc import Callable
from multiprocessing import resource_tracker
from threading import Event, Thread

from resight.common.errors import InputError, describe_failure
from resight_service.runtime.processes import stop_on_signals
from resight_service.telemetry.logs import name_role, set_up_logging

log = logging.getLogger(__name__)

_SPAWN = multiprocessing.get_context("spawn")

# A role's main function. It takes the event that stops it, and a function to call once it has warmed up.
RunRole = Callable[[Event, Callable[[], None]], None]


class Child:
    """A role's process, with a shared flag that says whether it has warmed up. The constructor starts it."""

    def __init__(self, role: str, run: RunRole) -> None:
        self.role = role
        # The flag has no lock, because a process that is killed could leave a lock held.
        self.warm_flag = _SPAWN.RawValue(ctypes.c_bool)
        self._run = run
        self.start()

    def start(self) -> None:
        """Start a new process. Call it again to replace one that has died."""
        self.warm_flag.value = False
        self.process = _SPAWN.Process(
            target=_child_main, args=(self.role, self._run, self.warm_flag), name=self.role
        )
        # Ctrl-C reaches the whole process group, so the child starts with SIGINT blocked until it has a
        # handler. Starting the resource tracker unblocks that signal, so it must be running beforehand.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def _child_main(role: str, run: RunRole, warm_flag: ctypes.c_bool) -> None:
    def mark_warm() -> None:
        warm_flag.value = True

    name_role(role)
    set_up_logging()
    stop = stop_on_signals()
    Thread(target=_stop_when_parent_ends, args=(stop,), daemon=True).start()
    try:
        run(stop, mark_warm)
    except (InputError, OSError) as error:
        log.error("%s", describe_failure(error))
        sys.exit(1)


def _stop_when_parent_ends(stop: Event) -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        stop.set()
