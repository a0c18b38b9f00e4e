"""One attempt by a link to learn a better model than it has."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from resight.appearance.cascade.model import Model
from resight.appearance.scorer import LinkScorer
from resight.common.progress import Progress, prefixed, silent
from resight.common.reports import Report
from resight.learning.self_training.bootstrap import find_teacher
from resight.learning.self_training.pseudo_labels import (
    as_vehicles,
    confident_matches,
    different_among,
    same_pairs,
)
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import read_unlabelled
from resight.learning.self_training.unlabelled_traffic import CandidatePair, UnlabelledTraffic
from resight.learning.self_training.validation import held_out_trials, judge
from resight.learning.supervised.groups import TooFewDifferentError
from resight.learning.supervised.train import MIN_VEHICLES, train_under
from resight.learning.supervised.transfer_fit import refine_transfer

MIN_HELD_OUT = 20  # reports, to judge by
ROUNDS = 2  # of matching and training. The second finds harder pairs than the first teacher could.
BUDGET = 9000  # pairs that are scored in each


class TrainingData(NamedTuple):
    earlier: Sequence[Report]
    later: Sequence[Report]
    window_s: tuple[float, float]
    confirmed: Sequence[tuple[Report, Report]] = ()  # operators' same pairs, of any age
    rejected: Collection[tuple[str, str]] = ()  # the earlier and later ids of pairs that are not the same


class SelfTrainingResult(NamedTuple):
    """A figure is the share of held-back reports that a model matches, at equal rates of false matches."""

    model: Model | None  # only if it clearly beats the current one
    same_pairs: int
    held_out: int
    current_figure: float | None
    new_figure: float | None
    reason: str


def self_train(
    material: TrainingData, current: LinkScorer, progress: Progress = silent
) -> SelfTrainingResult:
    traffic = _read(material)
    usable = min(len({sighting.picture for sighting in one}) for one in (traffic.earlier, traffic.later))
    if usable < MIN_VEHICLES + MIN_HELD_OUT:
        return _unjudged(0, f"Too little traffic: one camera has only {usable} distinct, usable crops.")
    trial, traffic = find_teacher(traffic, current, progress)
    for turn in range(1, ROUNDS + 1):
        scorer = ScoreCache(trial)
        matches = confident_matches(traffic, scorer, BUDGET)
        pairs, traffic = same_pairs(traffic, matches), traffic.narrowed(matches)
        if len(pairs) < MIN_VEHICLES:
            return _unjudged(len(pairs), f"Too few confident matches: {len(pairs)} of {MIN_VEHICLES} needed.")
        try:
            trial = current.with_model(_learn(pairs, traffic, scorer, prefixed(f"Round {turn}", progress)))
        except TooFewDifferentError:
            return _unjudged(len(pairs), "Too few vehicles are far enough apart in time to be told apart.")
    return _judged(trial, current, pairs, traffic)


def _read(material: TrainingData) -> UnlabelledTraffic:
    earlier, later = (
        read_unlabelled([*reports, *(pair[end] for pair in material.confirmed)])
        for end, reports in enumerate((material.earlier, material.later))
    )
    rejected = frozenset(material.rejected)
    confirmed = [
        CandidatePair(earlier[first.id], later[second.id])
        for first, second in material.confirmed
        if first.id in earlier and second.id in later and (first.id, second.id) not in rejected
    ]
    upstream, downstream = (
        sorted((read[report.id] for report in reports if report.id in read), key=lambda one: one.time_s)
        for read, reports in ((earlier, material.earlier), (later, material.later))
    )
    return UnlabelledTraffic(upstream, downstream, material.window_s, material.window_s, confirmed, rejected)


def _learn(
    pairs: list[CandidatePair], traffic: UnlabelledTraffic, teacher: ScoreCache, progress: Progress
) -> Model:
    vehicles, different = as_vehicles(pairs), different_among(pairs, traffic, teacher)
    change = refine_transfer(vehicles, teacher.scorer.model.change)
    return train_under(change, vehicles, different=different, progress=progress)


def _judged(
    trial: LinkScorer, current: LinkScorer, pairs: list[CandidatePair], traffic: UnlabelledTraffic
) -> SelfTrainingResult:
    trials = held_out_trials(traffic, pairs)
    if len(trials) < MIN_HELD_OUT:
        return _unjudged(len(pairs), f"Too few reports to judge by: {len(trials)} of {MIN_HELD_OUT} needed.")
    found = judge(trials, current, trial)
    reason = (
        f"The new model {'is clearly' if found.new_is_better else 'is not clearly'} better: it matches "
        f"{found.new:.0%} of {len(trials)} held-back reports, and the current one {found.current:.0%}."
    )
    figures = round(found.current, 4), round(found.new, 4)
    return SelfTrainingResult(
        trial.model if found.new_is_better else None, len(pairs), len(trials), *figures, reason
    )


def _unjudged(same: int, reason: str) -> SelfTrainingResult:
    return SelfTrainingResult(None, same, 0, None, None, reason)
