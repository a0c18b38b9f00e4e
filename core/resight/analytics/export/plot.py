"""A survey's travel times as a picture."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from resight.analytics.travel_times import TravelTimes

MAX_PANELS = 24


def plot_travel_times(routes: Sequence[TravelTimes], zone: str, path: Path) -> None:
    routes = sorted(routes, key=lambda route: -route.summary.count)[:MAX_PANELS]
    columns = 1 + (len(routes) > 4)
    rows = math.ceil(len(routes) / columns)
    figure = Figure(figsize=(7.5 * columns, 0.6 + 2.3 * rows), layout="constrained")
    figure.suptitle(f"Travel times by time of arrival ({zone}): median, up to p85. Grey is unknown.")
    for place, route in enumerate(routes, 1):
        axes = figure.add_subplot(rows, columns, place)
        edges = date2num([one.start for one in route.intervals] + [route.summary.end])
        median_s, p85_s = np.array([(one.median_s, one.p85_s) for one in route.intervals], float).T
        axes.fill_between(edges.repeat(2)[1:-1], median_s.repeat(2), p85_s.repeat(2), alpha=0.25, linewidth=0)
        axes.plot(edges.repeat(2)[1:-1], median_s.repeat(2), linewidth=2)
        for index in np.flatnonzero(np.isnan(median_s)):
            axes.axvspan(edges[index], edges[index + 1], color="0.88", linewidth=0)
        axes.set_title(f"{' > '.join(route.cameras)} ({route.summary.count} trips)", parse_math=False)
        axes.set(ylabel="seconds", ylim=(0, 1.1 * np.nanmax([1, *p85_s])), xlim=(edges[0], edges[-1]))
        axes.xaxis.set_major_locator(locator := AutoDateLocator(tz=ZoneInfo(zone)))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=ZoneInfo(zone)))
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # a name's letters that the font lacks
        figure.savefig(path, dpi=110, format="png")
