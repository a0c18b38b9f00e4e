"""Time the patch search against cv2.matchTemplate on the paper's four channels, on one thread."""

import statistics
import timeit
from collections.abc import Callable

import cv2
import numpy as np

from resight.arrays import Floats, Integers
from resight.identification.correlation import best_match

PATCH, OFFSETS, CASES, ROUNDS = 24, 20, 50, 40


def four_channels(field: Integers) -> Floats:
    across, down = field[..., 0], field[..., 1]
    return np.dstack([across, down, (across + down) / 2**0.5, (across - down) / 2**0.5]).astype(np.float32)


def opencv_search(field: Floats, patch: Floats) -> tuple[float, int, int]:
    _, best, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(field, patch, cv2.TM_CCOEFF_NORMED))
    return best, top, left


def main() -> None:
    cv2.setNumThreads(1)
    random, side = np.random.default_rng(0), PATCH + OFFSETS - 1
    fields = random.integers(-127, 128, (CASES, side, side, 2), np.int16)
    patches = random.integers(-127, 128, (CASES, PATCH, PATCH, 2), np.int16)
    ours = list(zip(fields, patches, strict=True))
    theirs = [(four_channels(field), four_channels(patch)) for field, patch in ours]
    searches: dict[str, Callable[[], list[tuple[float, int, int]]]] = {
        "resight": lambda: [best_match(*case) for case in ours],
        "cv2.matchTemplate": lambda: [opencv_search(*case) for case in theirs],
    }
    np.testing.assert_allclose(searches["resight"](), searches["cv2.matchTemplate"](), atol=1e-4)
    rounds = [[timeit.timeit(run, number=1) for run in searches.values()] for _ in range(ROUNDS)]
    medians_us = [statistics.median(times) / CASES * 1e6 for times in zip(*rounds, strict=True)]
    print(f"{PATCH}x{PATCH} patch, {OFFSETS}x{OFFSETS} offsets, with normalization and input checks")
    for name, median_us in zip(searches, medians_us, strict=True):
        print(f"{name:18} {median_us:7.1f} us")
    print(f"{'ratio':18} {medians_us[1] / medians_us[0]:7.1f} x")


if __name__ == "__main__":
    main()
