import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

from resight_service.storage import transactions
from tests.support.running import eventually


def test_a_slow_transaction_is_not_starved_by_quick_ones(store, monkeypatch):
    stop = Event()
    rival_is_waiting = Event()
    rival_commits = 0
    slow_attempts = 0

    def sleep_until_next_poll(seconds):
        rival_is_waiting.set()
        time.sleep(seconds)

    monkeypatch.setattr(transactions, "time", SimpleNamespace(sleep=sleep_until_next_poll))
    monkeypatch.setattr(transactions, "TURN_MS", 600_000)  # so that a slow machine cannot outlast the turn

    def commit_until_stopped():
        nonlocal rival_commits
        while not stop.is_set():
            store.ledger.transact(lambda _: None)
            rival_commits += 1

    def prepare_slowly(_transaction):
        """Last until the rival has overtaken this attempt, or has to wait for it."""
        nonlocal slow_attempts
        slow_attempts += 1
        # The second attempt has the turn, but can still lose to a commit that was already under way.
        assert slow_attempts <= 3
        overtaken_at = rival_commits + 2  # the next commit to be counted may be from before this attempt
        eventually(lambda: rival_commits >= overtaken_at or rival_is_waiting.is_set() or rival.done())

    with ThreadPoolExecutor() as pool:
        rival = pool.submit(commit_until_stopped)
        try:
            store.ledger.transact(prepare_slowly)
            commits_meanwhile = rival_commits
            eventually(lambda: rival_commits > commits_meanwhile or rival.done())
        finally:
            stop.set()
        rival.result()

    assert commits_meanwhile >= 2
    assert slow_attempts >= 2
    assert rival_is_waiting.is_set()
    assert rival_commits > commits_meanwhile
