"""Vehicle re-identification by appearance. The names here are the public API; all else is internal."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resight.public import (
        Accuracy,
        Evidence,
        InputError,
        LinkScorer,
        Survey,
        compare,
        evaluate,
        load_scorer,
        match_recordings,
        score_gallery,
    )
else:

    def __getattr__(name: str) -> object:
        """Load the API on first use. The command line must set up its threads before NumPy is imported."""
        if name not in __all__:
            raise AttributeError(f"module 'resight' has no attribute {name!r}")
        from resight import public

        return getattr(public, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Accuracy",
    "Evidence",
    "InputError",
    "LinkScorer",
    "Survey",
    "compare",
    "evaluate",
    "load_scorer",
    "match_recordings",
    "score_gallery",
]
