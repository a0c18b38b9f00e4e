"""A link's table in the site file."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from resight.association.rules import MIN_PROBABILITY
from resight.directions import Direction, heads
from resight.site.table import LocalPath, Name, Table


class Link(Table):
    from_camera: Name = Field(alias="from")
    to_camera: Name = Field(alias="to")
    travel_time_s: tuple[float, float]
    from_direction: Direction | None = None
    to_direction: Direction | None = None
    length_m: Annotated[float, Field(gt=0)] | None = None
    model: LocalPath | None = None
    descriptors: LocalPath | None = None
    usual_travel_time_s: tuple[float, float] | None = None
    min_probability: Annotated[float, Field(ge=0.5, lt=1)] = MIN_PROBABILITY

    @model_validator(mode="after")
    def _ordered_window(self) -> Self:
        if not 0 <= self.travel_time_s[0] < self.travel_time_s[1] <= 86_400:
            window = list(self.travel_time_s)
            raise ValueError(f"travel_time_s must be [shortest, longest] within 0 to 86400, not {window}")
        (shortest, longest), usual = self.travel_time_s, self.usual_travel_time_s
        if usual and not (shortest <= usual[0] < usual[1] <= longest and usual[0] > 0):
            raise ValueError(
                f"usual_travel_time_s must be [from, to] within travel_time_s, not {list(usual)}"
            )
        return self

    @property
    def key(self) -> tuple[str, str]:
        return self.from_camera, self.to_camera

    @property
    def window_us(self) -> tuple[int, int]:
        """At least a microsecond, so that no report can continue itself or form a loop."""
        return max(1, round(self.travel_time_s[0] * 1e6)), round(self.travel_time_s[1] * 1e6)

    def speed_kmh(self, travel_time_s: float) -> float | None:
        return self.length_m and round(3.6 * self.length_m / travel_time_s, 1)

    def admits(self, earlier_heading_deg: float | None, later_heading_deg: float | None) -> bool:
        return heads(earlier_heading_deg, self.from_direction) and heads(later_heading_deg, self.to_direction)
