"""Guesses a link's warp, by hill climbing over mirrors, rolls, shears, squeezes and shifts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align_all, build_warp_stack
from resight.appearance.cascade.camera_transfer import NO_TRANSFER, WARP_TERMS, CameraTransfer, aspect_of
from resight.appearance.cascade.pyramid import build_pyramid, square
from resight.common.arrays import Image, Integers

PROBES = 40  # enough to rank guesses by
MOVES = 5  # of each climb
TURNED_STARTS = 2  # the climbs that start from a rolled or turned guess, besides the two upright ones

# The size of one move. Each is less than the alignment bridges unaided.
ROLL_STEP_DEG = 15
SHEAR_STEP = 0.25
SQUEEZE_STEP = 1.3
SHIFT_STEP = 0.15

_STARTING_ROLLS = (-4, -2, 2, 4)  # in steps
_QUARTER_TURN = np.array([[0, -1], [1, 0]])


class Probe(NamedTuple):
    """A later crop, and the centre patches of the earlier crops that may show the same vehicle."""

    later: Image
    centre_patches: Sequence[Integers]


class _Guess(NamedTuple):
    """A warp on the search's grid. The fields from `roll` on are counted in steps."""

    mirrored: bool
    quarter_turns: int = 0
    roll: int = 0
    shear_x: int = 0
    shear_y: int = 0
    squeeze: int = 0
    shift_x: int = 0
    shift_y: int = 0

    def neighbours(self) -> Iterator["_Guess"]:
        for step in (-1, 1):
            yield self._replace(roll=self.roll + step)
            yield self._replace(shear_x=self.shear_x + step)
            yield self._replace(shear_y=self.shear_y + step)
            yield self._replace(squeeze=self.squeeze + step)
            yield self._replace(shift_x=self.shift_x + step)
            yield self._replace(shift_y=self.shift_y + step)


def search_warps(probes: Sequence[Probe], start: CameraTransfer = NO_TRANSFER) -> list[CameraTransfer]:
    """Return a few camera transfers that have the colours of `start`, and a guessed warp each.

    Some are mirrored and some not, as vehicles are too symmetric to choose between them yet. No labels are
    needed, because the right warp makes a vehicle more like both itself and other vehicles of its kind.
    """
    usual_aspect = np.median([aspect_of(probe.later) for probe in probes])
    start = replace(start, usual_aspect=np.array([usual_aspect]))
    sampled_probes = probes[:: math.ceil(len(probes) / PROBES)]

    @cache
    def score(guess: _Guess) -> float:
        return mean_best_correlation(sampled_probes, _as_transfer(guess, start))

    def climb(guess: _Guess) -> _Guess:
        for _ in range(MOVES):
            guess = max([guess, *guess.neighbours()], key=score)
        return guess

    upright = [_Guess(mirrored=False), _Guess(mirrored=True)]
    rolled = [guess._replace(roll=roll) for guess in upright for roll in _STARTING_ROLLS]
    turned = [guess._replace(quarter_turns=turns) for guess in upright for turns in (1, 2, 3)]
    best_turned = sorted(rolled + turned, key=score)[-TURNED_STARTS:]
    distinct_results = dict.fromkeys(climb(guess) for guess in upright + best_turned)
    return [_as_transfer(guess, start) for guess in distinct_results]


def mean_best_correlation(probes: Sequence[Probe], transfer: CameraTransfer) -> float:
    """Return the mean, over the corrected later crops, of the correlation of each one's best alignment."""
    best_correlations = []
    for probe in probes:
        pyramid = build_pyramid(square(transfer.correct(probe.later)))
        correlations, _ = align_all(np.array(probe.centre_patches), build_warp_stack(pyramid, NO_DISTORTION))
        best_correlations.append(correlations.max())
    return float(np.mean(best_correlations))


def _as_transfer(guess: _Guess, start: CameraTransfer) -> CameraTransfer:
    turn = np.linalg.matrix_power(_QUARTER_TURN, guess.quarter_turns)
    shear = np.array([[1, SHEAR_STEP * guess.shear_x], [SHEAR_STEP * guess.shear_y, 1]])
    squeeze = np.diag(SQUEEZE_STEP ** (np.array([0.5, -0.5]) * guess.squeeze))
    mirror = np.diag([-1 if guess.mirrored else 1, 1])
    before_roll = turn @ shear @ squeeze @ mirror

    # A roll turns pixels, so in fractions it moves x more on a tall crop, and y more on a wide one.
    angle = np.radians(ROLL_STEP_DEG * guess.roll)
    aspect = start.usual_aspect[0]
    roll_per_wider = np.array([[0, 0], [np.sin(angle) * aspect, 0]])
    roll_per_taller = np.array([[0, -np.sin(angle) / aspect], [0, 0]])
    usual_roll = np.cos(angle) * np.eye(2) + roll_per_wider + roll_per_taller

    warp = np.zeros_like(start.warp)
    warp[WARP_TERMS.index("1")] = (SHIFT_STEP * guess.shift_x, SHIFT_STEP * guess.shift_y)
    for x_term, roll in (("x", usual_roll), ("x wide", roll_per_wider), ("x tall", roll_per_taller)):
        x_row = WARP_TERMS.index(x_term)  # the matching term of y comes next
        warp[x_row : x_row + 2] = (roll @ before_roll).T
    return replace(start, warp=warp)
