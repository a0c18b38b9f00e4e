"""One attempt by a link to train a better model than it has.

The attempt finds a model to start from (`bootstrap`), takes that model's confident matches as labels
(`pseudo_labels`) and trains on them. It keeps the result only if that clearly beats the current model on
held-out reports, and is not overconfident (`validation`). At every step a model scores as the link would
use it, beside the other cues and with weights of its own (`adaptation`).
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from resight.appearance.cascade.model import Model
from resight.appearance.scorer import LinkScorer
from resight.common.progress import Progress, prefixed, silent
from resight.common.reports import Report
from resight.learning.self_training.adaptation import adapt, adapt_to_find_pairs, with_profiles
from resight.learning.self_training.bootstrap import choose_transfer, find_starting_point
from resight.learning.self_training.pseudo_labels import (
    as_vehicles,
    confident_matches,
    different_among,
    same_pairs,
)
from resight.learning.self_training.unlabelled_reports import UnlabelledReport, read_unlabelled
from resight.learning.self_training.unlabelled_traffic import CandidatePair, UnlabelledTraffic
from resight.learning.self_training.validation import Comparison, compare_models, held_out_trials
from resight.learning.supervised.groups import TooFewDifferentError
from resight.learning.supervised.train import MIN_VEHICLES, train_with_transfer

MIN_HELD_OUT = 20  # the fewest reports that a new model can be judged on
ROUNDS = 2  # of matching and training. The second finds harder pairs than the starting model could.
PAIR_BUDGET = 9000  # about how many pairs are scored in each round


class TrainingData(NamedTuple):
    """The reports of a link's two cameras, and what people have said about them."""

    earlier: Sequence[Report]
    later: Sequence[Report]
    window_s: tuple[float, float]
    confirmed: Sequence[tuple[Report, Report]] = ()  # same pairs, which may be older than the other reports
    rejected: Collection[tuple[str, str]] = ()  # the earlier and later ids of pairs that are not the same


class SelfTrainingResult(NamedTuple):
    """The outcome of one attempt at self-training.

    A model's figure is the share of the held-out reports that it matches beyond chance. The figures are None
    if the attempt ended before validation.
    """

    model: Model | None  # the new model, only if it passed validation
    same_pairs: int  # how many pairs it was trained on
    held_out: int  # how many reports it was judged on
    current_figure: float | None
    new_figure: float | None
    reason: str  # why the new model was taken or not, for people to read
    refused: Model | None = None  # the new model, if it failed validation


def self_train(data: TrainingData, current: LinkScorer, progress: Progress = silent) -> SelfTrainingResult:
    """Try to train a model that matches a link's traffic better than its current scorer does."""
    traffic = _as_traffic(data)
    usable = min(_count_pictures(traffic.earlier), _count_pictures(traffic.later))
    if usable < MIN_VEHICLES + MIN_HELD_OUT:
        return _given_up(0, f"Too little traffic: one camera has only {usable} distinct, usable crops.")

    current = with_profiles(current, traffic.earlier, traffic.later)
    traffic = traffic.with_overlays(*current.cameras.overlays)
    start = find_starting_point(traffic, current, progress)
    scorer = start.cache.scorer
    traffic = start.traffic
    for round_number in range(1, ROUNDS + 1):
        link = adapt_to_find_pairs(scorer, traffic, PAIR_BUDGET)
        matches = confident_matches(traffic, link, PAIR_BUDGET)
        pairs = same_pairs(traffic, matches)
        traffic = traffic.narrowed(matches)
        if len(pairs) < MIN_VEHICLES:
            return _given_up(len(pairs), f"Too few confident matches: {len(pairs)} of {MIN_VEHICLES} needed.")
        vehicles = as_vehicles(pairs)
        # A second refit would cost as much as the first, and gains nothing.
        transfer = choose_transfer(vehicles, scorer, traffic) if round_number == 1 else scorer.model.change
        different = different_among(pairs, traffic, link.cache)
        round_progress = prefixed(f"Round {round_number}", progress)
        try:
            model = train_with_transfer(transfer, vehicles, different=different, progress=round_progress)
        except TooFewDifferentError:
            return _given_up(len(pairs), "Too few vehicles are far enough apart in time to be told apart.")
        scorer = current.with_model(model)
    return _validate(scorer, current, pairs, traffic)


def _as_traffic(data: TrainingData) -> UnlabelledTraffic:
    # Confirmed reports are read together with the rest, so that copies of their pictures are recognized.
    earlier_by_id = read_unlabelled([*data.earlier, *(earlier for earlier, _ in data.confirmed)])
    later_by_id = read_unlabelled([*data.later, *(later for _, later in data.confirmed)])
    rejected = frozenset(data.rejected)
    confirmed = []
    for earlier, later in data.confirmed:
        is_usable = earlier.id in earlier_by_id and later.id in later_by_id
        if is_usable and (earlier.id, later.id) not in rejected:
            confirmed.append(CandidatePair(earlier_by_id[earlier.id], later_by_id[later.id]))
    return UnlabelledTraffic(
        earlier=_usable_in_time_order(data.earlier, earlier_by_id),
        later=_usable_in_time_order(data.later, later_by_id),
        link_window_s=data.window_s,
        search_window_s=data.window_s,
        confirmed=confirmed,
        rejected=rejected,
    )


def _usable_in_time_order(
    reports: Sequence[Report], usable_by_id: Mapping[str, UnlabelledReport]
) -> list[UnlabelledReport]:
    usable = [usable_by_id[report.id] for report in reports if report.id in usable_by_id]
    return sorted(usable, key=lambda report: report.time_s)


def _count_pictures(reports: Sequence[UnlabelledReport]) -> int:
    return len({report.picture for report in reports})


def _validate(
    new: LinkScorer, current: LinkScorer, pairs: list[CandidatePair], traffic: UnlabelledTraffic
) -> SelfTrainingResult:
    trials = held_out_trials(traffic, trained_on=pairs)
    if len(trials) < MIN_HELD_OUT:
        return _given_up(len(pairs), f"Too few reports to judge by: {len(trials)} of {MIN_HELD_OUT} needed.")
    comparison = compare_models(
        trials, current=adapt(current, traffic, PAIR_BUDGET), new=adapt(new, traffic, PAIR_BUDGET)
    )
    is_taken = comparison.new_is_better and not comparison.overconfidence
    return SelfTrainingResult(
        model=new.model if is_taken else None,
        same_pairs=len(pairs),
        held_out=len(trials),
        current_figure=round(comparison.current, 4),
        new_figure=round(comparison.new, 4),
        reason=_reason(comparison, len(trials)),
        refused=None if is_taken else new.model,
    )


def _reason(comparison: Comparison, trial_count: int) -> str:
    excess = comparison.overconfidence
    if comparison.new_is_better and excess:
        return (
            f"The new model is overconfident: of {excess.impostors} pairs that time rules out, it gives "
            f"{excess.found} odds of {excess.ratio} to 1 or more, and true odds allow {excess.allowed:.0f}."
        )
    verb = "is clearly" if comparison.new_is_better else "is not clearly"
    return (
        f"The new model {verb} better: it matches {comparison.new:.0%} of {trial_count} held-back reports, "
        f"and the current one {comparison.current:.0%}."
    )


def _given_up(same_pair_count: int, reason: str) -> SelfTrainingResult:
    return SelfTrainingResult(
        model=None,
        same_pairs=same_pair_count,
        held_out=0,
        current_figure=None,
        new_figure=None,
        reason=reason,
    )
