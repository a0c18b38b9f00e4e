"""The paper's pictures (figures 2 to 4, and table 1)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch

from resight.appearance.keypoints.description import Descriptor, Learned, describe
from resight.appearance.keypoints.keypoints import PATCH_SIDE
from resight.appearance.keypoints.matching import agreeing_matches, match
from resight.appearance.keypoints.patches import patch_vectors
from resight.common.arrays import Image
from resight.evaluation.keypoints.bench import Bench
from resight.evaluation.keypoints.study import Study

DRAWN_MATCHES = 10
LABELLED_CLASSES = 10  # more than this leave no room for names and figures
DPI = 110


def plot_dimensions(rates: Mapping[str, Mapping[int, float]], sift: float, path: Path) -> None:
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    axes = figure.add_subplot(title="Recognition rate against dimension", xlabel="Dimensions", ylabel="%")
    for name, own in rates.items():
        axes.plot(list(own), 100 * np.array(list(own.values())), "o-", label=name.upper())
    axes.axhline(100 * sift, color="grey", linestyle="--", label="SIFT, 128 dimensions")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", fontsize=8)
    figure.savefig(path, dpi=DPI, format="png")


def plot_confusion(matrices: Mapping[str, list[list[float]]], classes: Sequence[str], path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    figure.suptitle("Answers (across) for each true class (down), %")
    grid = figure.subplots(2, len(matrices) // 2, sharex=True, sharey=True)
    for axes, (name, matrix) in zip(grid.flat, matrices.items(), strict=True):
        axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
        axes.set_title(name.upper())
        if len(classes) <= LABELLED_CLASSES:
            axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", parse_math=False)
            axes.set_yticks(range(len(classes)), classes, parse_math=False)
            for (row, column), share in np.ndenumerate(matrix):
                colour = "white" if share > 0.5 else "black"
                axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    figure.savefig(path, dpi=DPI, format="png")


def plot_bases(bench: Bench, study: Study, path: Path) -> None:
    """A kernel feature has no basis in pixels, so every method shows the pixels that its features predict."""
    learned = {
        name: own[0].descriptor for name, own in study.items() if isinstance(own[0].descriptor, Learned)
    }
    figure, training = Figure(figsize=(10, 8), layout="constrained"), bench.classes.split(0)[0]
    for axes, (name, descriptor) in zip(figure.subplots(len(learned)), learned.items(), strict=True):
        patches = np.concatenate([bench.patches[descriptor.sampling][image] for image in training])
        features = descriptor.projection.features(patch_vectors(patches, descriptor.kind))
        bases = np.linalg.lstsq(features, patch_vectors(patches, "normalized"))[0]
        tiles = (bases / np.abs(bases).max(axis=1, keepdims=True)).reshape(-1, PATCH_SIDE, PATCH_SIDE)
        tiles = np.pad(tiles, ((0, len(tiles) % 2), (1, 1), (1, 1)), constant_values=1)
        axes.imshow(np.vstack([np.hstack(list(row)) for row in np.split(tiles, 2)]), cmap="gray")
        axes.set_title(name.upper())
        axes.set_axis_off()
    figure.savefig(path, dpi=DPI, format="png")


def plot_matches(
    first: Image, second: Image, descriptors: Mapping[str, Descriptor], path: Path
) -> dict[str, tuple[int, int]]:
    """Draw the closest matches. Return, by name, how many there are and how many agree on one motion."""
    figure, counts = Figure(figsize=(8, 0.4 + 3 * len(descriptors)), layout="constrained"), {}
    figure.suptitle(f"The {DRAWN_MATCHES} closest matches: solid where they agree on one motion")
    grid = figure.subplots(len(descriptors), 2, squeeze=False)
    for (left, right), (name, descriptor) in zip(grid, descriptors.items(), strict=True):
        one, other = describe(first, descriptor), describe(second, descriptor)
        matches, agreeing = match(one, other), agreeing_matches(one, other).first
        counts[name] = len(matches.first), len(agreeing)
        left.set_title(name, loc="left", parse_math=False)
        for axes, image in ((left, first), (right, second)):
            axes.imshow(image[..., ::-1], extent=(0, 1, 1, 0), aspect=image.shape[0] / image.shape[1])
            axes.set_axis_off()
        drawn = matches.take(slice(DRAWN_MATCHES))
        for place, (start, end) in enumerate(zip(drawn.first, drawn.second, strict=True)):
            ends = one.fractions()[start], other.fractions()[end]
            line = ConnectionPatch(*ends, left.transData, right.transData, linewidth=1.6, in_layout=False)
            line.set(color=colormaps["tab10"](place), linestyle="-" if start in agreeing else ":")
            figure.add_artist(line)
    figure.savefig(path, dpi=DPI, format="png")
    return counts
