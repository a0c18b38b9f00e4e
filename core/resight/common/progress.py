"""How long-running functions report their progress."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

Progress = Callable[[str, float], None]  # the stage's name, and the share of it that is done
Item = TypeVar("Item", covariant=True)


class SizedIterable(Protocol[Item]):
    """An iterable that knows its length."""

    def __iter__(self) -> Iterator[Item]: ...
    def __len__(self) -> int: ...


def with_progress(items: SizedIterable[Item], stage: str, progress: Progress) -> Iterator[Item]:
    """Yield the items, and report progress after the caller has dealt with each."""
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done / len(items))


def prefixed(prefix: str, progress: Progress) -> Progress:
    """Return a progress callback that puts `prefix` before each stage's name."""
    return lambda stage, share: progress(f"{prefix}: {stage.lower()}", share)


def silent(stage: str, share: float) -> None:
    """Show no progress."""
