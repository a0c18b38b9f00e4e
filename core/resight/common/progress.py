"""How long-running functions say how far they are."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

Progress = Callable[[str, float], None]  # the stage's name, and the share of it that is done
Item = TypeVar("Item", covariant=True)


class Counted(Protocol[Item]):
    def __iter__(self) -> Iterator[Item]: ...
    def __len__(self) -> int: ...


def counted(items: Counted[Item], stage: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done / len(items))


def prefixed(prefix: str, progress: Progress) -> Progress:
    return lambda stage, share: progress(f"{prefix}: {stage.lower()}", share)


def silent(stage: str, share: float) -> None:
    """Show no progress."""
