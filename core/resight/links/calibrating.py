"""A link's next calibration: its cue weights and its shares, fitted to the pairs of its newest reports."""

import math
from statistics import NormalDist

import numpy as np

from resight.appearance import cohort
from resight.appearance.cascade.model import Model
from resight.appearance.weights import USUAL_WEIGHTS
from resight.association.link_version import Timeline
from resight.common.arrays import Floats
from resight.links.fitting import MIN_MATCHES, binomial_surprisal
from resight.links.learned import Calibration, Estimate, SharedTraffic
from resight.links.mixture import (
    WEIGHT_SPREADS,
    Mixture,
    Times,
    UnlabelledPairs,
    fit_mixture,
)
from resight.links.pair_table import PairTable, numbered

MAX_REPORTS = 600
MAX_PAIRS = 50_000
MIN_COMMON_WIDTH = 0.7  # of the present window, which an earlier window must hold for its pairs to be used
YOUNG_REPORTS = 200

# The share has changed if a run of the newest reports is this surprising. It is then fitted to that run.
CHANGE_SURPRISAL = 8.0
MIN_RUN = 20

LOOK_ALIKE_SHARE = 0.04  # of reports, which may seem to continue on a link that has no traffic at all
FOUND_SURPRISAL = 4.0
FOUND_PEAK_EVIDENCE = 8.0
MIN_REPORTS_TO_STOP = 100
STOPPING_SHARE = 0.06
STOPPING_SHARE_ONCE_FOUND = 0.03

# A second start for the fit. It counts only if it finds far more traffic than look-alikes would explain.
BANDS_ALONE = USUAL_WEIGHTS.model_copy(
    update={"cascade": 0, "band_direction": 1, "band_distance": 0, "colour_difference": 0, "offset": 1.5}
)
MIN_SHARE_BY_BANDS = 0.15

# A change smaller than all of these is not worth a new version.
LOG_ODDS_STEP = 0.25
WEIGHT_STEP = 0.3  # in each weight's spread between links
LOG_TIME_STEP = 0.1
PLATE_STEP = 0.7  # in any of the plates' log ratios

_USUAL_DEVIATIONS = NormalDist().inv_cdf(0.95)


def next_calibration(
    current: Calibration, pairs: PairTable, timeline: Timeline, now_us: int, seen: int
) -> Calibration | None:
    """The calibration that the pairs call for, or None to keep `current`.

    The pairs are those of the second camera's newest reports, of which it has made `seen` since `current`
    began to learn.
    """
    ordered, window_s = _in_common_window(pairs, timeline)
    if not ordered.size:
        return None
    model = timeline.versions[-1].scorer.model
    unlabelled = as_unlabelled(ordered, window_s, model)
    mixture = _fit_from_either_start(unlabelled)
    if unlabelled.plates is not None:
        mixture = fit_mixture(unlabelled, mixture.weights)

    first_report = _start_of_newest_run(mixture.continues)
    run = ordered.rows(unlabelled.later >= first_report)
    if first_report:
        mixture = fit_mixture(as_unlabelled(run, window_s, model), mixture.weights)

    fitted = Calibration(
        from_us=now_us + 1,
        since_us=current.since_us,
        fitted_us=now_us,
        seen=seen,
        weights=mixture.weights,
        plate_ratios=mixture.plate_ratios,
        continuing_share=round(mixture.continuing_share, 4),
        arriving_share=round(mixture.arriving_share, 4),
        usual_s=usual_times_s(mixture),
        shared_traffic=_shared_traffic(mixture, current.shared_traffic),
        reports=len(mixture.continues),
    )
    if not _differs(fitted, current):
        return None
    # The reports that showed a change were decided without knowing of it.
    run_start_us = int(run.later_time_us[0])
    has_changed_traffic = fitted.shared_traffic != current.shared_traffic
    is_new_run = first_report > 0 and run_start_us > current.from_us
    if is_young(current, seen) and not first_report:
        return fitted.model_copy(update={"from_us": current.since_us})
    if has_changed_traffic or is_new_run:
        return fitted.model_copy(update={"from_us": run_start_us})
    return fitted


def is_young(current: Estimate, seen: int) -> bool:
    """Whether an estimate rests on so few reports that a new one should go over them all again."""
    return current.seen < YOUNG_REPORTS and seen <= MAX_REPORTS


def _fit_from_either_start(pairs: UnlabelledPairs) -> Mixture:
    """A blind cascade rejects true pairs too, and leaves the fit none to learn that from."""
    mixture = fit_mixture(pairs)
    if mixture.arriving_share >= STOPPING_SHARE or len(mixture.continues) < MIN_REPORTS_TO_STOP:
        return mixture
    by_bands = fit_mixture(pairs, first_weights=BANDS_ALONE)
    # If the bands are blind too, any share fits equally well.
    has_found_traffic = by_bands.recognized >= MIN_MATCHES and by_bands.arriving_share >= MIN_SHARE_BY_BANDS
    return by_bands if has_found_traffic else mixture


def _in_common_window(pairs: PairTable, timeline: Timeline) -> tuple[PairTable, tuple[float, float]]:
    """Return the pairs in order of their later report, and a window that was searched for them all.

    They go back as far as the link's window has held most of the present one, and all its usual times.
    """
    shortest_s, longest_s = timeline.versions[-1].window_s
    # A short peak is a small part of a wide window. Were it cut off, the link would seem to have no traffic.
    usual_from_s, usual_to_s = np.clip(timeline.versions[-1].usual_s or (0, np.inf), shortest_s, longest_s)
    min_width_s = MIN_COMMON_WIDTH * (longest_s - shortest_s)
    oldest_us = pairs.later_time_us.min() if pairs.size else 0
    since_us = timeline.starts_us[-1]
    for start_us, version in zip(reversed(timeline.starts_us), reversed(timeline.versions), strict=True):
        common_shortest_s = max(shortest_s, version.window_s[0])
        common_longest_s = min(longest_s, version.window_s[1])
        holds_usual = common_shortest_s <= usual_from_s and usual_to_s <= common_longest_s
        if not holds_usual or common_longest_s - common_shortest_s < min_width_s:
            break
        shortest_s = common_shortest_s
        longest_s = common_longest_s
        since_us = start_us
        if start_us <= oldest_us:
            break
    travel_s = (pairs.later_time_us - pairs.earlier_time_us) / 1e6
    is_kept = (pairs.later_time_us >= since_us) & (travel_s >= shortest_s) & (travel_s <= longest_s)
    return pairs.rows(is_kept).in_order(), (shortest_s, longest_s)


def as_unlabelled(pairs: PairTable, window_s: tuple[float, float], model: Model) -> UnlabelledPairs:
    """Arrange pairs that are in order of their later report, and correct their cascade scores by cohorts."""
    earlier = numbered(pairs.earlier)
    later = numbered(pairs.later)
    corrected = cohort.correct_all(pairs.cascade, pairs.cohort_score, earlier, later, model)
    start_us = pairs.later_time_us[0]
    return UnlabelledPairs(
        earlier=earlier,
        later=later,
        ratios=np.column_stack([corrected, pairs.global_ratios]),
        times=Times(
            (pairs.earlier_time_us - start_us) / 1e6, (pairs.later_time_us - start_us) / 1e6, window_s
        ),
        plates=pairs.plates if pairs.plates.any() else None,
    )


def _start_of_newest_run(continues: Floats) -> int:
    """Return the report from which the share has clearly been another than before it, or else 0."""
    count = len(continues)
    starts = np.arange(MIN_RUN, count - MIN_RUN + 1)
    if not len(starts):
        return 0
    before = np.cumsum(continues)[starts - 1]
    after = continues.sum() - before
    share = float(continues.mean())
    surprisals = np.abs(binomial_surprisal(before, starts.astype(float), share))
    surprisals += np.abs(binomial_surprisal(after, (count - starts).astype(float), share))
    if surprisals.max() < CHANGE_SURPRISAL:
        return 0
    start = int(starts[surprisals.argmax()])
    return start + _start_of_newest_run(continues[start:])


def usual_times_s(mixture: Mixture) -> tuple[float, float] | None:
    """The travel times of nine trips in ten, or None if the matches are too few to tell."""
    if not mixture.peak or mixture.continues.sum() < MIN_MATCHES:
        return None
    log_median, log_spread = mixture.peak
    reach = _USUAL_DEVIATIONS * log_spread
    return float(f"{math.exp(log_median - reach):.4g}"), float(f"{math.exp(log_median + reach):.4g}")


def _shared_traffic(mixture: Mixture, before: SharedTraffic) -> SharedTraffic:
    """Traffic shows in more matches than look-alikes would give, or in a peak of their travel times."""
    matches = float(mixture.continues.sum())
    reports = len(mixture.continues)
    is_many = binomial_surprisal(matches, reports, LOOK_ALIKE_SHARE) > FOUND_SURPRISAL
    if is_many or mixture.peak_evidence > FOUND_PEAK_EVIDENCE:
        return "found"
    # A link that has had traffic needs more to stop it, or a thin flow would start and stop it by turns.
    stopping_share = STOPPING_SHARE_ONCE_FOUND if before == "found" else STOPPING_SHARE
    if reports >= MIN_REPORTS_TO_STOP and matches / reports < stopping_share:
        return "none"
    return before


def _differs(fitted: Calibration, current: Calibration) -> bool:
    if fitted.shared_traffic != current.shared_traffic or not current.reports:
        return True
    if (fitted.usual_s is None) != (current.usual_s is None):
        return True
    plate_changes = np.subtract(fitted.plate_ratios.by_agreement, current.plate_ratios.by_agreement)
    if np.abs(plate_changes).max() > PLATE_STEP:
        return True
    time_change = np.abs(np.log(np.divide(fitted.usual_s or 1, current.usual_s or 1))).max()
    weight_change = max(
        abs(getattr(fitted.weights, name) - getattr(current.weights, name)) / spread
        for name, spread in WEIGHT_SPREADS
    )
    odds_change = abs(math.log(fitted.odds / current.odds))
    return bool(odds_change > LOG_ODDS_STEP or weight_change > WEIGHT_STEP or time_change > LOG_TIME_STEP)
