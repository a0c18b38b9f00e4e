"""A link's table in the site file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from resight.common.directions import Direction, heads
from resight.site.table import LocalPath, Name, Table

MAX_TRAVEL_TIME_S = 600
MIN_PROBABILITY = 0.8

LinkKey = tuple[str, str]


def to_window_us(window_s: tuple[float, float]) -> tuple[int, int]:
    """At least a microsecond, so that no report can continue itself or form a loop."""
    return max(1, round(window_s[0] * 1e6)), round(window_s[1] * 1e6)


class Link(Table):
    from_camera: Name = Field(alias="from")
    to_camera: Name = Field(alias="to")
    travel_time_s: tuple[float, float] | None = None
    max_travel_time_s: Annotated[float, Field(ge=1, le=86_400)] | None = None
    from_direction: Direction | None = None
    to_direction: Direction | None = None
    length_m: Annotated[float, Field(gt=0)] | None = None
    model: LocalPath | None = None
    learn_model: bool | None = None
    descriptors: LocalPath | None = None
    usual_travel_time_s: tuple[float, float] | None = None
    min_probability: Annotated[float, Field(ge=0.5, lt=1)] = MIN_PROBABILITY

    @model_validator(mode="after")
    def _ordered_window(self) -> Self:
        if self.travel_time_s and self.max_travel_time_s:
            raise ValueError("give 'travel_time_s', or 'max_travel_time_s' to have it learned, not both")
        (shortest, longest), usual = self.bound_s, self.usual_travel_time_s
        if not 0 <= shortest < longest <= 86_400:
            window = [shortest, longest]
            raise ValueError(f"travel_time_s must be [shortest, longest] within 0 to 86400, not {window}")
        if usual and not (shortest <= usual[0] < usual[1] <= longest and usual[0] > 0):
            raise ValueError(
                f"usual_travel_time_s must be [from, to] within travel_time_s, not {list(usual)}"
            )
        return self

    @model_validator(mode="after")
    def _model_that_fits(self) -> Self:
        if self.learn_model and self.descriptors:
            raise ValueError("descriptors fit one model alone, so such a link cannot have 'learn_model'")
        return self

    @property
    def key(self) -> tuple[str, str]:
        return self.from_camera, self.to_camera

    @property
    def bound_s(self) -> tuple[float, float]:
        """No trip outside this is ever matched."""
        return self.travel_time_s or (0, self.max_travel_time_s or MAX_TRAVEL_TIME_S)

    @property
    def bound_us(self) -> tuple[int, int]:
        return to_window_us(self.bound_s)

    @property
    def teaches_itself(self) -> bool:
        return not (self.model or self.descriptors) if self.learn_model is None else self.learn_model

    def speed_kmh(self, travel_time_s: float) -> float | None:
        return self.length_m and round(3.6 * self.length_m / travel_time_s, 1)

    def admits(self, earlier_heading_deg: float | None, later_heading_deg: float | None) -> bool:
        return heads(earlier_heading_deg, self.from_direction) and heads(later_heading_deg, self.to_direction)
