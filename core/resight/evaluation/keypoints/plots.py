"""Draws the paper's pictures (figures 2 to 4, and table 1)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch

from resight.appearance.keypoints.description import Descriptor, LearnedDescriptor, describe
from resight.appearance.keypoints.keypoints import PATCH_SIDE
from resight.appearance.keypoints.matching import agreeing_matches, mutual_matches
from resight.appearance.keypoints.patches import patch_vectors
from resight.common.arrays import Floats, Image
from resight.evaluation.keypoints.bench import Bench
from resight.evaluation.keypoints.study import Study

DRAWN_MATCHES = 10
MAX_LABELLED_CLASSES = 10  # a confusion matrix of more has no room for names and figures
DPI = 110


class MatchCounts(NamedTuple):
    """How many keypoints of two images match, and how many of those agree on one motion."""

    mutual: int
    agreeing: int


def plot_dimensions(rates_by_method: Mapping[str, Mapping[int, float]], sift_rate: float, path: Path) -> None:
    """Draw each method's recognition rate against its number of dimensions (figure 3)."""
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    axes = figure.add_subplot(title="Recognition rate against dimension", xlabel="Dimensions", ylabel="%")
    for name, rates_by_dimensions in rates_by_method.items():
        percentages = [100 * rate for rate in rates_by_dimensions.values()]
        axes.plot(list(rates_by_dimensions), percentages, "o-", label=name.upper())
    axes.axhline(100 * sift_rate, color="grey", linestyle="--", label="SIFT, 128 dimensions")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", fontsize=8)
    figure.savefig(path, dpi=DPI, format="png")


def plot_confusion(matrices: Mapping[str, list[list[float]]], classes: Sequence[str], path: Path) -> None:
    """Draw each method's confusion matrix (table 1)."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    figure.suptitle("Answers (across) for each true class (down), %")
    grid = figure.subplots(2, len(matrices) // 2, sharex=True, sharey=True)
    for axes, (name, matrix) in zip(grid.flat, matrices.items(), strict=True):
        axes.imshow(matrix, cmap="Blues", vmin=0, vmax=1)
        axes.set_title(name.upper())
        if len(classes) <= MAX_LABELLED_CLASSES:
            _label_confusion(axes, matrix, classes)
    figure.savefig(path, dpi=DPI, format="png")


def _label_confusion(axes: Axes, matrix: list[list[float]], classes: Sequence[str]) -> None:
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(classes)), classes, parse_math=False)
    for (row, column), share in np.ndenumerate(matrix):
        colour = "white" if share > 0.5 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)


def plot_bases(bench: Bench, study: Study, path: Path) -> None:
    """Draw the basis images of each learned method on the first split (figure 2)."""
    descriptors = {}
    for name, results in study.items():
        if isinstance(results[0].descriptor, LearnedDescriptor):
            descriptors[name] = results[0].descriptor
    training = bench.classes.split(0).training

    figure = Figure(figsize=(10, 8), layout="constrained")
    for axes, (name, descriptor) in zip(figure.subplots(len(descriptors)), descriptors.items(), strict=True):
        patches = np.concatenate([bench.patches[descriptor.sampling][image] for image in training])
        axes.imshow(_tile_in_two_rows(_basis_images(descriptor, patches)), cmap="gray")
        axes.set_title(name.upper())
        axes.set_axis_off()
    figure.savefig(path, dpi=DPI, format="png")


def _basis_images(descriptor: LearnedDescriptor, patches: Image) -> Floats:
    """Return an image for each feature, with values from -1 to 1.

    A kernel feature has no basis in pixels, so every method shows the pixels that its features predict.
    """
    features = descriptor.projection.features(patch_vectors(patches, descriptor.kind))
    pixels = patch_vectors(patches, "normalized")
    bases, *_ = np.linalg.lstsq(features, pixels)
    scaled: Floats = bases / np.abs(bases).max(axis=1, keepdims=True)
    return scaled.reshape(-1, PATCH_SIDE, PATCH_SIDE)


def _tile_in_two_rows(images: Floats) -> Floats:
    """Join the images into one, with a white border around each and a white tile after an odd number."""
    blank_tiles = len(images) % 2
    tiles = np.pad(images, ((0, blank_tiles), (1, 1), (1, 1)), constant_values=1)
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, 2)])


def plot_matches(
    first: Image, second: Image, descriptors: Mapping[str, Descriptor], path: Path
) -> dict[str, MatchCounts]:
    """Draw each descriptor's closest matches between two images (figure 4), and return its counts."""
    figure = Figure(figsize=(8, 0.4 + 3 * len(descriptors)), layout="constrained")
    figure.suptitle(f"The {DRAWN_MATCHES} closest matches: solid where they agree on one motion")
    grid = figure.subplots(len(descriptors), 2, squeeze=False)
    counts = {}
    for (left, right), (name, descriptor) in zip(grid, descriptors.items(), strict=True):
        first_description = describe(first, descriptor)
        second_description = describe(second, descriptor)
        matches = mutual_matches(first_description, second_description)
        agreeing = agreeing_matches(first_description, second_description)
        counts[name] = MatchCounts(mutual=len(matches), agreeing=len(agreeing))

        left.set_title(name, loc="left", parse_math=False)
        _show_image(left, first)
        _show_image(right, second)
        drawn = matches.take(slice(DRAWN_MATCHES))
        for rank, (first_index, second_index) in enumerate(zip(drawn.first, drawn.second, strict=True)):
            line = ConnectionPatch(
                xyA=first_description.relative_positions()[first_index],
                xyB=second_description.relative_positions()[second_index],
                coordsA=left.transData,
                coordsB=right.transData,
                linewidth=1.6,
                in_layout=False,
            )
            line.set(color=colormaps["tab10"](rank), linestyle="-" if first_index in agreeing.first else ":")
            figure.add_artist(line)
    figure.savefig(path, dpi=DPI, format="png")
    return counts


def _show_image(axes: Axes, image: Image) -> None:
    """Show a BGR image, with coordinates that are fractions of its width and height."""
    height, width = image.shape[:2]
    rgb = image[..., ::-1]
    axes.imshow(rgb, extent=(0, 1, 1, 0), aspect=height / width)
    axes.set_axis_off()
