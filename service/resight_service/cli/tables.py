"""Prints the results of `resight evaluate` as Markdown tables."""

from collections.abc import Iterable, Sequence

from resight.evaluation.accuracy import Accuracy
from resight.evaluation.comparison import VARIANTS, Row
from resight.evaluation.metrics import RankingMetrics
from resight_service.telemetry.logs import one_line

SHOWN_BUDGETS = (1, 10, 50)
SHOWN_RECALLS = (0.6, 0.7, 0.8, 0.9)
SHOWN_RANKS = (1, 2, 5, 10, 20)
RANKING_HEADINGS = ("EER", "FPR at 85%", "Rank-1", "mAP")


def print_accuracy(accuracy: Accuracy) -> None:
    _print_rankings(accuracy)
    _print_cmc(accuracy)
    _print_decisions(accuracy)


def print_comparison(rows: Sequence[Row], trained_on: int, tested_on: int, different_per_same: float) -> None:
    title = (
        f"The paper's variants, trained on {trained_on} and tested on {tested_on}. "
        f"P is precision at a recall, with {different_per_same:g} different pairs to each same pair"
    )
    precision_headings = [f"P {recall:.0%}" for recall in SHOWN_RECALLS]
    table_rows = []
    for row in rows:
        if row.method in VARIANTS and row.patches not in SHOWN_BUDGETS:
            continue
        precisions = [f"{row.precision[recall]:.0%}" for recall in SHOWN_RECALLS]
        table_rows.append((row.method, f"{row.patches:g}", *_ranking_cells(row), *precisions))
    _print_table(title, ("Method", "Patches", *RANKING_HEADINGS, *precision_headings), table_rows)


def _print_rankings(accuracy: Accuracy) -> None:
    title = (
        f"Model {accuracy.model} on {accuracy.vehicles} vehicles, with {accuracy.mean_patches} patches a pair"
    )
    rows = [("All classes", *_ranking_cells(accuracy))]
    for name, metrics in accuracy.by_class.items():
        rows.append((f"Class {one_line(name)}", *_ranking_cells(metrics)))
    rows.append(("With all patches", *_ranking_cells(accuracy.all_patches)))
    rows.append(("With no cohort", *_ranking_cells(accuracy.no_cohort)))
    _print_table(title, ("", *RANKING_HEADINGS), rows)


def _print_cmc(accuracy: Accuracy) -> None:
    title = "The CMC curve: how often the true partner is within the first ranks"
    ranks = [rank for rank in SHOWN_RANKS if rank <= len(accuracy.cmc)]
    header = [f"Rank-{rank}" for rank in ranks]
    row = [_percent(accuracy.cmc[rank - 1]) for rank in ranks]
    _print_table(title, header, [row])


def _print_decisions(accuracy: Accuracy) -> None:
    title = "Its decisions on these crops, in simulated traffic with 15 candidates a report"
    runs = {"Window alone": accuracy.traffic, "With usual travel time": accuracy.traffic_with_prior}
    rows = [
        (name, _percent(metrics.precision), _percent(metrics.recall), _percent(metrics.right_at_90))
        for name, metrics in runs.items()
    ]
    _print_table(title, ("", "Precision", "Recall", "Right, of those given 0.9 or more"), rows)


def _ranking_cells(metrics: RankingMetrics) -> tuple[str, ...]:
    return (
        _percent(metrics.eer),
        f"{metrics.fpr_at_85_recall:.2%}",
        _percent(metrics.rank1),
        _percent(metrics.mean_average_precision),
    )


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def _print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    widths = [max(len(cell) for cell in column) for column in zip(*lines, strict=True)]
    print(f"{title}:\n")
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")
    print()
