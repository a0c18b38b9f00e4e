"""Running jobs on several cores, with their progress."""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from threading import Thread
from typing import TypeAlias, TypeVar

from resight.common.progress import Progress

Result = TypeVar("Result")
Job = Callable[[Callable[[float], None]], Result]  # its argument takes the share of the job that is done
ShowShares = Callable[[Sequence[float]], None]  # is given each job's share that is done
SharedShares: TypeAlias = "ctypes.Array[ctypes.c_double]"

SHOW_INTERVAL_S = 0.2

_SPAWN = multiprocessing.get_context("spawn")
_worker_shares: SharedShares  # set in each worker process when it starts


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job[Result]], show: ShowShares, processes: int | None = None) -> list[Result]:
    """The jobs' results, in order. By default there is a process for each core; with 1, none is started."""
    shares = _SPAWN.RawArray(ctypes.c_double, len(jobs))
    processes = min(len(jobs), processes or cores())
    if processes < 2:
        return [_run(job, index, shares, show) for index, job in enumerate(jobs)]

    other_children = set(multiprocessing.active_children())
    with ProcessPoolExecutor(processes, _SPAWN, _start_worker, (shares,)) as pool:
        try:
            futures = [pool.submit(_run_in_worker, job, index) for index, job in enumerate(jobs)]
            while True:
                done, waiting = wait(futures, SHOW_INTERVAL_S, FIRST_EXCEPTION)
                for future in done:
                    future.result()  # raises the job's error
                show(shares[:])
                if not waiting:
                    return [future.result() for future in futures]
        except BaseException:
            # Leaving the pool would wait for the jobs that are running.
            for worker in set(multiprocessing.active_children()) - other_children:
                worker.kill()
            raise


def show_mean(stage: str, progress: Progress) -> ShowShares:
    """Show all the jobs as one stage, by the mean of their shares."""
    return lambda shares: progress(stage, sum(shares) / len(shares))


def end_with_parent() -> None:
    """Make this child process end when its parent does, even if the parent is killed."""

    def wait_and_end() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=wait_and_end, daemon=True).start()


def _run(job: Job[Result], index: int, shares: SharedShares, show: ShowShares) -> Result:
    def report_progress(share: float) -> None:
        shares[index] = share
        show(shares[:])

    result = job(report_progress)
    report_progress(1)
    return result


def _run_in_worker(job: Job[Result], index: int) -> Result:
    return _run(job, index, _worker_shares, lambda _: None)


def _start_worker(shares: SharedShares) -> None:
    global _worker_shares
    _worker_shares = shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends the worker
    end_with_parent()
