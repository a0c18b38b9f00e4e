"""A link's versions: which window and which model were in effect from which camera time."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from resight.appearance.cascade.model import Model
from resight.appearance.scorer import LinkScorer
from resight.association.link_version import LinkVersion, Timeline
from resight.site import Link

NEVER = 1.0  # a probability that no match exceeds
KEPT_MODELS = 20  # that can be gone back to, besides those that decided a report that is still kept

State = Literal["learning", "ready", "degraded"]
Origin = Literal["default", "file", "learned", "chosen"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class WindowState(_Frozen):
    from_us: int = 0
    state: State = "learning"
    window_s: tuple[float, float]
    usual_s: tuple[float, float] | None
    min_probability: float
    trusted: bool
    samples: int = 0  # the confident matches that it was fitted to
    fitted_us: int = 0  # the time of the last report that it was fitted to
    usual_share: float = 0  # of the reports, those that matched in a usual time

    @classmethod
    def open(cls, link: Link, from_us: int = 0, state: State = "learning", trusted: bool = True) -> Self:
        """The link's whole bound."""
        return cls(
            from_us=from_us,
            state=state,
            window_s=link.bound_s,
            usual_s=link.usual_travel_time_s,
            min_probability=link.min_probability,
            trusted=trusted,
        )

    def decides_as(self, other: "WindowState") -> bool:
        return all(
            getattr(self, name) == getattr(other, name)
            for name in ("window_s", "usual_s", "min_probability", "trusted")
        )


class TrainingOutcome(_Frozen):
    """Of one attempt to learn a model."""

    reason: str = Field(description="Why the new model was taken, or not")
    same_pairs: int = Field(description="That it learned from", examples=[180])
    held_back: int = Field(description="Reports that it was judged on", examples=[90])
    current_figure: float | None = Field(description="The share of them that the model before matched")
    new_figure: float | None = Field(description="The same, of the new model")


class ModelUse(_Frozen):
    from_us: int = 0
    model: str
    origin: Origin
    outcome: TrainingOutcome | None = None


Step = TypeVar("Step", WindowState, ModelUse)


class History(_Frozen):
    version: int = 1  # counts its changes
    settings: str  # of the site file, that it follows from
    file_model: str
    timings: tuple[WindowState, ...]
    models: tuple[ModelUse, ...]
    model_pinned: bool = False
    window_pinned: bool = False

    @classmethod
    def first(cls, link: Link, model_id: str, from_us: int = 0) -> Self:
        trusted = bool(link.travel_time_s or link.usual_travel_time_s)
        return cls(
            settings=repr((link.travel_time_s, link.bound_s, link.usual_travel_time_s)),
            file_model=model_id,
            timings=(WindowState.open(link, from_us, trusted=trusted),),
            models=(ModelUse(from_us=from_us, model=model_id, origin="file" if link.model else "default"),),
        )

    def with_timing(self, timing: WindowState) -> Self:
        before = (one for one in self.timings if one.from_us < timing.from_us)
        return self._changed(timings=(*before, timing))

    def with_model(self, use: ModelUse) -> Self:
        """A link that is not ready begins its search afresh, as what the old model missed says nothing."""
        last = self.timings[-1]
        afresh = last.state != "ready" and last.from_us < use.from_us
        timings = (
            (*self.timings, last.model_copy(update={"from_us": use.from_us})) if afresh else self.timings
        )
        return self._changed(models=(*self.models, use), timings=timings)

    def with_pins(self, model: bool, window: bool) -> Self:
        unchanged = (model, window) == (self.model_pinned, self.window_pinned)
        return self if unchanged else self._changed(model_pinned=model, window_pinned=window)

    def with_settings(self, link: Link, model_id: str, from_us: int) -> Self:
        """After the site file has changed. What was learned stays, unless the file now says otherwise."""
        fresh, history = self.first(link, model_id, from_us), self
        if fresh.settings != self.settings:
            history = history.with_timing(fresh.timings[0])._changed(settings=fresh.settings)
        elif (last := self.timings[-1]).min_probability not in (link.min_probability, NEVER):
            changes = {"from_us": from_us, "min_probability": link.min_probability}
            history = history.with_timing(last.model_copy(update=changes))
        new_default = not link.model and all(use.origin != "file" for use in self.models)
        keeps_own = new_default and self.models[-1].origin != "default"
        barred = link.descriptors and self.models[-1].model != model_id  # they fit one model alone
        if barred or (model_id != self.file_model and not keeps_own):
            history = history.with_model(fresh.models[0])._changed(file_model=model_id)
        return history

    def since(self, time_us: int) -> Self:
        """Without what no report from that time on was decided by."""
        models = self.models[min(_in_effect(self.models, time_us), max(0, len(self.models) - KEPT_MODELS)) :]
        timings = self.timings[_in_effect(self.timings, time_us) :]
        return self.model_copy(update={"timings": timings, "models": models})

    def timeline(self, scorer: LinkScorer, find_model: Callable[[str], Model]) -> Timeline:
        """The link's versions. Each has the site file's `scorer`, with the model that was in use then."""
        starts_us = sorted(
            {0, *(step.from_us for step in self.timings), *(use.from_us for use in self.models)}
        )
        versions = []
        for start_us in starts_us:
            window = self.timings[_in_effect(self.timings, start_us)]
            model_use = self.models[_in_effect(self.models, start_us)]
            version = LinkVersion(
                scorer=scorer.with_model(find_model(model_use.model)),
                window_s=window.window_s,
                usual_s=window.usual_s,
                min_probability=window.min_probability,
                trusted=window.trusted,
            )
            versions.append(version)
        return Timeline(starts_us, versions)

    def _changed(self, **changes: object) -> Self:
        return self.model_copy(update={**changes, "version": self.version + 1})


def _in_effect(steps: Sequence[Step], time_us: int) -> int:
    return max(0, bisect_right(steps, time_us, key=lambda step: step.from_us) - 1)
