"""Draws reliability diagrams: how often decisions are right, against the probability that they state."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binomtest

BIN_EDGES = (0.05, 0.3, 0.6, 0.8, 0.95, 1.01)
MIN_DECISIONS = 5  # in a bin that is drawn
COLUMNS = 3


class Outcome(NamedTuple):
    """One decision's likeliest candidate."""

    probability: float
    is_right: bool


def plot_reliability(outcomes_by_name: Mapping[str, Sequence[Outcome]], path: Path) -> None:
    rows = (len(outcomes_by_name) + COLUMNS - 1) // COLUMNS
    figure = Figure(figsize=(3.6 * COLUMNS, 3.4 * rows), layout="constrained")
    figure.supxlabel("Stated probability of the likeliest candidate")
    figure.supylabel("Share that are right, with its 95% interval")
    for number, (name, outcomes) in enumerate(outcomes_by_name.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number, xlim=(0, 1.05), ylim=(0, 1.05))
        axes.set_title(name, fontsize=10)
        axes.grid(alpha=0.3)
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for low, high in pairwise(BIN_EDGES):
            inside = [outcome for outcome in outcomes if low <= outcome.probability < high]
            if len(inside) >= MIN_DECISIONS:
                _draw_bin(axes, inside)
    figure.savefig(path, dpi=90)


def _draw_bin(axes: Axes, outcomes: Sequence[Outcome]) -> None:
    stated = float(np.mean([outcome.probability for outcome in outcomes]))
    right = sum(outcome.is_right for outcome in outcomes)
    interval = binomtest(right, len(outcomes)).proportion_ci(method="wilson")
    axes.vlines(stated, interval.low, interval.high)
    axes.plot(stated, right / len(outcomes), "o", color="C0")
    axes.annotate(
        str(len(outcomes)),
        (stated, interval.low),
        (0, -11),
        textcoords="offset points",
        ha="center",
        fontsize=8,
    )
