"""A first guess at a link's warp, by trying mirrors, rolls, shears and squeezes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align_all, build_warp_stack
from resight.appearance.cascade.camera_transfer import NO_TRANSFER, TERMS, CameraTransfer, aspect_of
from resight.appearance.cascade.pyramid import build_pyramid, square
from resight.common.arrays import Image, Integers

PROBES = 40  # enough to rank guesses by
ROLL_DEG, SHEAR, SQUEEZE, SHIFT = 15, 0.25, 1.3, 0.15  # steps, each less than the alignment bridges unaided
MOVES = 5


class Probe(NamedTuple):
    """A later crop, and the middles of the earlier ones that it may continue."""

    later: Image
    centre_patches: Sequence[Integers]


class _Guess(NamedTuple):
    """All but the first two are in steps."""

    mirrored: bool
    quarter_turns: int = 0
    roll: int = 0
    shear_across: int = 0
    shear_down: int = 0
    squeeze: int = 0
    shift_across: int = 0
    shift_down: int = 0

    def neighbours(self) -> Iterator["_Guess"]:
        for step in (-1, 1):
            yield self._replace(roll=self.roll + step)
            yield self._replace(shear_across=self.shear_across + step)
            yield self._replace(shear_down=self.shear_down + step)
            yield self._replace(squeeze=self.squeeze + step)
            yield self._replace(shift_across=self.shift_across + step)
            yield self._replace(shift_down=self.shift_down + step)


def search_warps(probes: Sequence[Probe], start: CameraTransfer = NO_TRANSFER) -> list[CameraTransfer]:
    """A few guesses, some of them mirrored: vehicles are too symmetric to choose between them yet.

    The right warp makes a vehicle more like its partner and others of its kind, so neither need be known.
    """
    start = replace(start, usual_aspect=np.median([[aspect_of(probe.later)] for probe in probes], axis=0))
    some = probes[:: -(-len(probes) // PROBES)]

    @cache
    def merit(guess: _Guess) -> float:
        return likeness(some, _as_change(guess, start))

    def climb(guess: _Guess) -> _Guess:
        for _ in range(MOVES):
            guess = max(guess, *guess.neighbours(), key=merit)
        return guess

    upright = [_Guess(mirrored) for mirrored in (False, True)]
    turned = [guess._replace(roll=roll) for guess in upright for roll in (-4, -2, 2, 4)]
    turned += [guess._replace(quarter_turns=turns) for guess in upright for turns in (1, 2, 3)]
    openings = upright + sorted(turned, key=merit)[-2:]
    return [_as_change(guess, start) for guess in dict.fromkeys(map(climb, openings))]


def likeness(probes: Sequence[Probe], change: CameraTransfer) -> float:
    """The mean, over later crops, of their best alignment's correlation."""
    best = []
    for later, centre_patches in probes:
        views = build_warp_stack(build_pyramid(square(change.correct(later))), NO_DISTORTION)
        best.append(align_all(np.array(centre_patches), views)[0].max())
    return float(np.mean(best))


def _as_change(guess: _Guess, start: CameraTransfer) -> CameraTransfer:
    upright = (
        np.linalg.matrix_power([[0, -1], [1, 0]], guess.quarter_turns)
        @ [[1, SHEAR * guess.shear_across], [SHEAR * guess.shear_down, 1]]
        @ np.diag(SQUEEZE ** (np.array([0.5, -0.5]) * guess.squeeze))
        @ np.diag([-1 if guess.mirrored else 1, 1])
    )
    # A roll turns pixels, so in fractions it moves x more on a tall crop, and y more on a wide one.
    angle, aspect = np.radians(ROLL_DEG * guess.roll), start.usual_aspect[0]
    by_wide = np.array([[0, 0], [np.sin(angle) * aspect, 0]])
    by_tall = np.array([[0, -np.sin(angle) / aspect], [0, 0]])
    usual = np.cos(angle) * np.eye(2) + by_wide + by_tall
    warp = np.zeros_like(start.warp)
    warp[TERMS.index("1")] = SHIFT * guess.shift_across, SHIFT * guess.shift_down
    warp[TERMS.index("x") : TERMS.index("xx")] = np.vstack(
        [(part @ upright).T for part in (usual, by_wide, by_tall)]
    )
    return replace(start, warp=warp)
