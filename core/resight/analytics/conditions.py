"""Whether a link is running as usual, judged a minute at a time."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from resight.analytics.travel_times import MIN_COUNT, has_collapsed
from resight.site import Link

STEP_US = 60_000_000
RECENT_US = 300_000_000
SLOW, CLEAR = 1.5, 1.25  # times the usual: the gap keeps it from flapping
MIN_UNMATCHED = 30  # reports with no match at all, on a link with no usual rate yet
# How much of the way the usual figures go to the recent ones each minute. A jam must not become usual.
TOWARDS_BETTER, TOWARDS_WORSE, IN_A_JAM = 0.2, 1 / 120, 1 / 2880

State = Literal["unknown", "normal", "slow", "not_matching"]


class Condition(BaseModel):
    state: State = "unknown"
    median_s: float | None = Field(None, description="Of the last five minutes", examples=[44.0])
    usual_s: float | None = Field(None, description="What `slow` is measured against", examples=[42.5])
    match_rate: float | None = Field(None, examples=[0.82])
    usual_match_rate: float | None = Field(None, examples=[0.8])


def assess(link: Link, before: Condition, travel_s: Sequence[float], reports: int) -> Condition:
    """From the recent trips, and the number of reports that could have been."""
    now = before.model_copy(update={"median_s": None, "match_rate": None})
    if reports:
        now.match_rate = round(min(1, len(travel_s) / reports), 3)
    never_matched = before.usual_match_rate is None and not travel_s and reports >= MIN_UNMATCHED
    if never_matched or has_collapsed(len(travel_s), reports, before.usual_match_rate or 0):
        now.state = "not_matching"
    elif len(travel_s) < MIN_COUNT:
        now.state = "unknown"
    else:
        now.median_s = median_s = round(statistics.median(travel_s), 2)
        given_s = link.usual_travel_time_s and math.sqrt(math.prod(link.usual_travel_time_s))
        usual_s = given_s or before.usual_s or median_s
        now.state = "slow" if median_s > usual_s * (CLEAR if before.state == "slow" else SLOW) else "normal"
        pace = (
            IN_A_JAM
            if now.state == "slow"
            else TOWARDS_BETTER
            if median_s < usual_s / CLEAR
            else TOWARDS_WORSE
        )
        now.usual_s = round(given_s or usual_s + pace * (median_s - usual_s), 3)
        rate = now.match_rate or 0
        usual_rate = before.usual_match_rate or rate
        now.usual_match_rate = round(
            usual_rate + (TOWARDS_BETTER if rate > usual_rate else TOWARDS_WORSE) * (rate - usual_rate), 4
        )
    return now
