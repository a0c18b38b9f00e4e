"""Running jobs on all cores, with their progress."""

import ctypes
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from threading import Thread
from typing import TypeVar

Result = TypeVar("Result")
Job = Callable[[Callable[[float], None]], Result]  # is given a function to tell its share done to

_SPAWN = multiprocessing.get_context("spawn")
_shares: "ctypes.Array[ctypes.c_double]"  # in a worker: how far each job is


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job[Result]], show: Callable[[Sequence[float]], None]) -> list[Result]:
    """The results in order. `show` is told each job's share done, now and then."""
    shares = _SPAWN.RawArray(ctypes.c_double, len(jobs))
    if min(len(jobs), cores()) < 2:
        return [_run(job, index, shares, show) for index, job in enumerate(jobs)]
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(min(len(jobs), cores()), _SPAWN, _start_worker, (shares,)) as pool:
        try:
            futures = [pool.submit(_run_in_worker, job, index) for index, job in enumerate(jobs)]
            while True:
                done, waiting = wait(futures, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                show(shares[:])
                if not waiting:
                    return [future.result() for future in futures]
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _run(
    job: Job[Result],
    index: int,
    shares: "ctypes.Array[ctypes.c_double]",
    show: Callable[[Sequence[float]], None],
) -> Result:
    def tell(share: float) -> None:
        shares[index] = share
        show(shares[:])

    result = job(tell)
    tell(1)
    return result


def _run_in_worker(job: Job[Result], index: int) -> Result:
    return _run(job, index, _shares, lambda _: None)


def _start_worker(shares: "ctypes.Array[ctypes.c_double]") -> None:
    global _shares
    _shares = shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and ends it
    end_with_parent()


def end_with_parent() -> None:
    def wait_and_end() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=wait_and_end, daemon=True).start()
