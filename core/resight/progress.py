"""How long-running functions say how far they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # the stage's name, and the share of it that is done


def silent(stage: str, share: float) -> None:
    """Show no progress."""
