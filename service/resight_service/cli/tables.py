"""An evaluation as Markdown tables."""

from collections.abc import Iterable, Sequence

from resight.evaluation.accuracy import Accuracy
from resight.evaluation.comparison import VARIANTS, Row
from resight.evaluation.metrics import RankingMetrics
from resight_service.telemetry.logs import one_line

SHOWN_BUDGETS = (1, 10, 50)
SHOWN_RECALLS = (0.6, 0.7, 0.8, 0.9)
SHOWN_RANKS = (1, 2, 5, 10, 20)
RANKING = ("EER", "FPR at 85%", "Rank-1", "mAP")


def print_accuracy(accuracy: Accuracy) -> None:
    rankings = [
        ("All classes", accuracy),
        *((f"Class {one_line(name)}", figures) for name, figures in accuracy.by_class.items()),
        ("With all patches", accuracy.all_patches),
        ("With no cohort", accuracy.no_cohort),
    ]
    title = (
        f"Model {accuracy.model} on {accuracy.vehicles} vehicles, with {accuracy.mean_patches} patches a pair"
    )
    _print_table(title, ("", *RANKING), ((name, *_ranking(figures)) for name, figures in rankings))
    ranks = [rank for rank in SHOWN_RANKS if rank <= len(accuracy.cmc)]
    _print_table(
        "The CMC curve: how often the true partner is within the first ranks",
        [f"Rank-{rank}" for rank in ranks],
        [[_percent(accuracy.cmc[rank - 1]) for rank in ranks]],
    )
    runs = {"Window alone": accuracy.traffic, "With usual travel time": accuracy.traffic_with_prior}
    _print_table(
        "Its decisions on these crops, in simulated traffic with 15 candidates a report",
        ("", "Precision", "Recall", "Right, of those given 0.9 or more"),
        ((name, *map(_percent, (run.precision, run.recall, run.right_at_90))) for name, run in runs.items()),
    )


def print_comparison(rows: Sequence[Row], trained_on: int, tested_on: int, different_per_same: float) -> None:
    _print_table(
        f"The paper's variants, trained on {trained_on} and tested on {tested_on}. "
        f"P is precision at a recall, with {different_per_same:g} different pairs to each same pair",
        ("Method", "Patches", *RANKING, *(f"P {recall:.0%}" for recall in SHOWN_RECALLS)),
        (
            (
                row.method,
                f"{row.patches:g}",
                *_ranking(row),
                *(f"{row.precision[recall]:.0%}" for recall in SHOWN_RECALLS),
            )
            for row in rows
            if row.method not in VARIANTS or row.patches in SHOWN_BUDGETS
        ),
    )


def _ranking(figures: RankingMetrics) -> tuple[str, ...]:
    return (
        _percent(figures.eer),
        f"{figures.fpr_at_85_recall:.2%}",
        _percent(figures.rank1),
        _percent(figures.mean_average_precision),
    )


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def _print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"{title}:\n")
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")
    print()
