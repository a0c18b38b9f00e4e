"""The evaluation's pictures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from resight.appearance.gallery import report_of_images
from resight.appearance.scorer import LinkScorer
from resight.datasets.labelled import LabelledVehicle
from resight.evaluation.accuracy import Accuracy
from resight.evaluation.comparison import BUDGETS, VARIANTS, Row

DRAWN_VEHICLES = 5
DRAWN_PATCHES = 6
DRAWN_RANKS = 20
LOWEST_RATE_PERCENT = 0.01  # the error axis is linear below this, so that zero can be shown


@contextmanager
def _chart(path: Path, title: str, x_label: str, y_label: str) -> Iterator[Axes]:
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    yield axes
    figure.legend(loc="outside right center", fontsize=8)
    figure.savefig(path, dpi=110)


def plot_precision_recall(rows: Sequence[Row], different_per_same: float, path: Path) -> None:
    title = f"Precision and recall, {different_per_same:g} different pairs to each same pair"
    with _chart(path, title, "Recall", "Precision") as axes:
        for row in rows:
            if row.method not in VARIANTS or row.patches == max(BUDGETS):
                label = f"{row.method} ({row.patches:g})" if row.patches else row.method
                axes.plot(list(row.precision), list(row.precision.values()), _line_style(row), label=label)


def _line_style(row: Row) -> str:
    if row.method in VARIANTS:
        return "-"
    is_cascade = row.patches > 0
    return "--" if is_cascade else ":"


def plot_cmc(accuracy: Accuracy, path: Path) -> None:
    percents = 100 * np.array(accuracy.cmc[:DRAWN_RANKS])
    title = f"Cumulative match characteristic, {accuracy.vehicles} vehicles"
    with _chart(path, title, "Rank", "True partners within that rank, %") as axes:
        label = f"mAP {accuracy.mean_average_precision:.1%}"
        axes.plot(np.arange(1, len(percents) + 1), percents, "o-", label=label)
        axes.locator_params(axis="x", integer=True)


def plot_budget(rows: Sequence[Row], path: Path) -> None:
    with _chart(path, "Error against patch budget", "Patches", "False positives at 85% recall, %") as axes:
        for method in dict.fromkeys(row.method for row in rows if row.patches):
            points = [(row.patches, 100 * row.fpr_at_85_recall) for row in rows if row.method == method]
            axes.plot(*np.transpose(points), ".-" if method in VARIANTS else "X", markersize=9, label=method)
        axes.set_xscale("log")
        axes.set_xticks(BUDGETS, list(map(str, BUDGETS)))
        axes.set_yscale("symlog", linthresh=LOWEST_RATE_PERCENT)
        axes.set_ylim(-LOWEST_RATE_PERCENT / 5, 100)
        axes.yaxis.set_major_formatter("{x:g}")


def plot_searches(accuracy: Accuracy, path: Path) -> None:
    with _chart(path, "Patches per decision", "Searches, the alignment included", "Share of pairs") as axes:
        for offset, (kind, counts) in zip((-0.2, 0.2), accuracy.searches.items(), strict=True):
            axes.bar(
                np.arange(len(counts)) + offset, np.divide(counts, sum(counts)), 0.4, label=f"{kind} pairs"
            )
        axes.locator_params(axis="x", integer=True)


def plot_reliability(accuracy: Accuracy, path: Path) -> None:
    with _chart(
        path, "Reliability of decisions, with their numbers", "Stated probability", "Share right"
    ) as axes:
        bins = accuracy.traffic.reliability
        axes.plot([0.3, 1], [0.3, 1], ":", color="grey", label="Perfectly calibrated")
        axes.plot([bin.probability for bin in bins], [bin.right for bin in bins], "o-", label="Measured")
        axes.set_ylim(0, 1.1)
        for bin in bins:
            offset = (-6, 7 if bin is bins[-1] else -14)  # the last two lie close together
            axes.annotate(
                str(bin.decisions), (bin.probability, bin.right), offset, textcoords="offset points"
            )


def plot_patches(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, path: Path) -> None:
    drawn = vehicles[:: max(1, len(vehicles) // DRAWN_VEHICLES)][:DRAWN_VEHICLES]
    figure = Figure(figsize=(2.4 * len(drawn), 5.4), layout="constrained")
    figure.suptitle("The first patches, from red to blue, and where they matched")
    for vehicle, column in zip(drawn, figure.subplots(2, len(drawn), squeeze=False).T, strict=True):
        evidence = scorer.explain(report_of_images(vehicle.earlier[0]), report_of_images(vehicle.later[0]))
        column[1].set_title(f"score {evidence.score:.1f}")
        for axes, crop in zip(column, (vehicle.earlier[0], vehicle.later[0]), strict=True):
            axes.imshow(crop[..., ::-1], extent=(0, 1, 1, 0))
            axes.set_axis_off()
        for place, patch in enumerate(evidence.patches[:DRAWN_PATCHES]):
            colour = colormaps["turbo"](0.9 - 0.8 * place / (DRAWN_PATCHES - 1))
            for axes, box in zip(column, (patch.earlier_box, patch.later_box), strict=True):
                axes.add_patch(Rectangle(box[:2], *box[2:], fill=False, color=colour, linewidth=1.6))
    figure.savefig(path, dpi=110)
