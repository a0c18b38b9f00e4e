"""The loops over pixels that motion detection runs on every frame, compiled.

Pictures and masks must be contiguous. A mask holds 0 and 1. Settings come in as arguments, because Numba's
cache misses edits in other files.
"""

import numpy as np

from resight.appearance.cascade.compiling import compiled, inlined
from resight.common.arrays import Floats, Image, Integers


@inlined
def _difference(first: Image, second: Image, pixel: int) -> int:
    """Return the largest difference among a pixel's channels, in two flattened pictures."""
    largest = np.uint8(0)
    for index in range(3):
        one = first[3 * pixel + index]
        other = second[3 * pixel + index]
        largest = max(largest, np.uint8(max(one, other) - min(one, other)))
    return int(largest)


@compiled
def compare(image: Image, background: Image, threshold: Image, mask: Image, difference: Image) -> Image:
    """Fill in each pixel's `difference` from the background. Return where in `mask` it passes `threshold`."""
    differing = np.empty(mask.shape, np.uint8)
    image_values = image.reshape(-1)
    background_values = background.reshape(-1)
    differences = difference.reshape(-1)
    for pixel in range(mask.size):
        differences[pixel] = _difference(image_values, background_values, pixel)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            differing[y, x] = (difference[y, x] > threshold[y, x]) & mask[y, x]
    return differing


@compiled
def beyond_range(image: Image, darkest: Image, brightest: Image, threshold: Image) -> Image:
    """Return a mask of where any channel lies more than `threshold` outside a range."""
    values = image.reshape(-1)
    lows = darkest.reshape(-1)
    highs = brightest.reshape(-1)
    clipped = np.empty(values.size, np.uint8)
    for index in range(values.size):
        clipped[index] = min(max(values[index], lows[index]), highs[index])
    thresholds = threshold.reshape(-1)
    beyond = np.empty(threshold.size, np.uint8)
    for pixel in range(threshold.size):
        beyond[pixel] = _difference(values, clipped, pixel) > thresholds[pixel]
    return beyond.reshape(threshold.shape)


@inlined
def _root(parents: Integers, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@compiled
def seeded_regions(mask: Image, seeds: Image) -> Image:
    """Keep the connected regions of a mask that contain a seed.

    Each row is read as runs of pixels, and a run is joined with those that it touches in the row above.
    """
    height, width = mask.shape
    most_runs = height * ((width + 1) // 2)
    runs = np.empty((most_runs, 3), np.int32)  # the row, the first column, and the column after the last
    parents = np.empty(most_runs, np.int32)
    has_seed = np.empty(most_runs, np.uint8)  # for a whole region, at the run that is its root
    count = 0
    row_start = 0
    for y in range(height):
        above = row_start
        row_start = count
        x = 0
        while x < width:
            if not mask[y, x]:
                x += 1
                continue
            first = x
            is_seeded = False
            while x < width and mask[y, x]:
                is_seeded |= seeds[y, x] > 0
                x += 1
            runs[count, 0] = y
            runs[count, 1] = first
            runs[count, 2] = x
            parents[count] = count
            while above < row_start and runs[above, 2] < first:
                above += 1
            for neighbour in range(above, row_start):
                if runs[neighbour, 1] > x:
                    break
                root = _root(parents, neighbour)
                is_seeded |= root != count and has_seed[root] > 0
                parents[root] = count
            has_seed[count] = is_seeded
            count += 1

    seeded = np.zeros((height, width), np.uint8)
    for run in range(count):
        if has_seed[_root(parents, run)]:
            for x in range(runs[run, 1], runs[run, 2]):
                seeded[runs[run, 0], x] = 1
    return seeded


@compiled
def clear_ratios(image: Image, reference: Image, pixels: Integers, covered: Image, offset: float) -> Floats:
    """Return each channel's ratio between two pictures, at those of `pixels` that are not `covered`."""
    values = image.reshape(-1)
    reference_values = reference.reshape(-1)
    is_covered = covered.reshape(-1)
    ratios = np.empty((len(pixels), 3))
    count = 0
    for pixel in pixels:
        if not is_covered[pixel]:
            for channel in range(3):
                index = 3 * pixel + channel
                ratios[count, channel] = (values[index] + offset) / (reference_values[index] + offset)
            count += 1
    return ratios[:count]


@compiled
def steady_mean(ratios: Floats, max_factor: float) -> tuple[int, Floats]:
    """Return how many rows have a mean within a factor of 1, and the mean of those rows."""
    count = 0
    means = np.zeros(3)
    for row in range(len(ratios)):
        gain = (ratios[row, 0] + ratios[row, 1] + ratios[row, 2]) / 3
        if 1 / max_factor < gain < max_factor:
            count += 1
            for channel in range(3):
                means[channel] += (ratios[row, channel] - means[channel]) / count
    return count, means


@compiled
def advance_candidates(
    image: Image,
    candidate: Image,
    progress: Floats,
    differing: Image,
    moving: Image,
    waiting: Image,
    tolerance: int,
    slow_step: float,
    fast_step: float,
) -> tuple[Image, Image]:
    """Update each pixel's candidate and its progress. Return masks of those repeated, and those absorbed.

    A candidate gains progress while it is repeated, and loses progress while it is not. It gains slowly
    under a `moving` vehicle, and not at all under a `waiting` one.
    """
    height, width = differing.shape
    repeated = np.zeros((height, width), np.uint8)
    absorbed = np.zeros((height, width), np.uint8)
    values = image.reshape(-1)
    candidate_values = candidate.reshape(-1)
    for y in range(height):
        for x in range(width):
            if not differing[y, x]:
                continue
            step = -fast_step
            if _difference(values, candidate_values, y * width + x) <= tolerance:
                repeated[y, x] = 1
                step = 0.0 if waiting[y, x] else slow_step if moving[y, x] else fast_step
            advanced = progress[y, x] + np.float32(step)
            absorbed[y, x] = advanced >= 1
            progress[y, x] = advanced if 0 < advanced < 1 else 0
        for x in range(width):
            progress[y, x] *= differing[y, x]
    return repeated, absorbed


@compiled
def blend(learned: Floats, image: Image, shares: Floats, learned_gains: Floats, image_gains: Floats) -> None:
    """Multiply both pictures by their gains, and blend the image into `learned` by each pixel's share."""
    learned_values = learned.reshape(-1)
    values = image.reshape(-1)
    pixel_shares = shares.reshape(-1)
    old_gains = (learned_gains[0], learned_gains[1], learned_gains[2])
    new_gains = (image_gains[0], image_gains[1], image_gains[2])
    for pixel in range(shares.size):
        for channel in range(3):
            index = 3 * pixel + channel
            old = learned_values[index] * old_gains[channel]
            new = np.float32(values[index]) * new_gains[channel]
            learned_values[index] = old + pixel_shares[pixel] * (new - old)


@compiled
def step_noise(noise: Floats, difference: Image, where: Image, up: float, down: float, limit: float) -> None:
    """Move the noise `up` where the difference exceeds it, and `down` where it does not."""
    for y in range(noise.shape[0]):
        for x in range(noise.shape[1]):
            step = np.float32(up) if np.float32(difference[y, x]) > noise[y, x] else np.float32(-down)
            moved = noise[y, x] + step * np.float32(where[y, x])
            noise[y, x] = min(max(moved, np.float32(0)), np.float32(limit))


@compiled
def steepest_points(grey: Image, mask: Image, left: int, top: int, tries: int, points: Floats) -> None:
    """Fill `points` with the x and y of the steepest gradient in each of so many bands of a mask.

    The mask lies at `left` and `top` in the picture. `tries` evenly spaced pixels of each band are tried.
    """
    height, width = grey.shape
    pixels = np.empty(mask.size + 1, np.int32)
    area = 0
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            pixels[area] = y * mask.shape[1] + x
            area += mask[y, x]
    for band in range(len(points)):
        steepest = np.int64(-1)
        for attempt in range(tries):
            pixel = pixels[(band * tries + attempt) * area // (len(points) * tries)]
            x = left + pixel % mask.shape[1]
            y = top + pixel // mask.shape[1]
            darkest = grey[y, x]
            brightest = grey[y, x]
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    darkest = min(darkest, grey[row, column])
                    brightest = max(brightest, grey[row, column])
            if brightest - darkest > steepest:
                steepest = np.int64(brightest - darkest)
                points[band, 0] = x
                points[band, 1] = y


@inlined
def _agrees(shifts: Floats, leader: int, point: int, tolerance: float) -> bool:
    length = max(abs(shifts[leader, 0]), abs(shifts[leader, 1]))
    distance = max(abs(shifts[leader, 0] - shifts[point, 0]), abs(shifts[leader, 1] - shifts[point, 1]))
    return bool(distance <= 1 + tolerance * length)


@compiled
def fit_motion(
    starts: Floats, shifts: Floats, tracked: Image, box: Floats, tolerance: float, damping: float
) -> tuple[int, float, float, float]:
    """Fit a shift and a growth to the largest group of tracked points that moved alike.

    Return the size of that group, the x and y of the shift at the box's centre, and the growth.
    """
    leader = 0
    count = 0
    for first in range(len(starts)):
        followers = 0
        for point in range(len(starts)):
            followers += tracked[first] and tracked[point] and _agrees(shifts, first, point, tolerance)
        if followers > count:
            leader = first
            count = followers
    if count == 0:
        return 0, 0.0, 0.0, 0.0

    mean_start = np.zeros(2)
    mean_shift = np.zeros(2)
    covariance = 0.0
    spread = damping
    for axis in range(2):
        for point in range(len(starts)):
            if tracked[point] and _agrees(shifts, leader, point, tolerance):
                mean_start[axis] += starts[point, axis] / count
                mean_shift[axis] += shifts[point, axis] / count
        for point in range(len(starts)):
            if tracked[point] and _agrees(shifts, leader, point, tolerance):
                offset = starts[point, axis] - mean_start[axis]
                covariance += offset * (shifts[point, axis] - mean_shift[axis])
                spread += offset * offset
    growth = covariance / spread
    shift_x = mean_shift[0] + growth * ((box[0] + box[2]) / 2 - mean_start[0])
    shift_y = mean_shift[1] + growth * ((box[1] + box[3]) / 2 - mean_start[1])
    return count, shift_x, shift_y, growth
