"""The commands under `resight descriptors`, which train, compare and draw keypoint descriptors."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from resight.common.errors import InputError
from resight.common.progress import Progress, with_progress
from resight_service.cli.console import output_file, progress_bars
from resight_service.cli.options import FromCamera, ManifestFile, ModelFile, ToCamera

if TYPE_CHECKING:
    from resight.evaluation.keypoints.bench import Bench

log = logging.getLogger(__name__)
app = Typer(help="Train, compare and draw keypoint descriptors.", no_args_is_help=True)

COLUMN_WIDTH = 13
COLUMNS = {  # each figure's heading and number format
    "recognition_rate": ("Vote by class", ".1%"),
    "recognition_rate_by_image": ("Vote by image", ".1%"),
    "kurtosis": ("Kurtosis", ".2f"),
    "separability": ("Separability", ".3f"),
}


class Patches(StrEnum):
    """The form of image patch that the descriptors learn from."""

    NORMALIZED = "normalized"
    GRADIENT = "gradient"
    POOLED = "pooled"


@app.command()
def train(
    manifest: ManifestFile,
    from_camera: FromCamera,
    to_camera: ToCamera,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    model: ModelFile = None,
) -> None:
    """Learn a link's descriptors from labelled crops, as further evidence beside its model."""
    from resight.appearance.cascade.model import load_model
    from resight.appearance.keypoints.file import save_descriptors
    from resight.datasets.labelled import load_vehicles
    from resight.learning.keypoints.train import train_descriptors
    from resight.learning.supervised.train import require_enough

    cascade = load_model(model)
    vehicles = load_vehicles(manifest, from_camera, to_camera)
    require_enough(vehicles)
    with output_file(out) as draft, progress_bars() as progress:
        descriptor, calibration = train_descriptors(vehicles, cascade, progress)
        descriptors_id = save_descriptors(descriptor, calibration, draft)
    low, high = calibration.undecided
    print(f"Descriptors {descriptors_id}, from {len(vehicles)} vehicles: {out}")
    print(f"They weigh the pairs that model {cascade.id} scores between {low:.1f} and {high:.1f}.")


@app.command()
def evaluate(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="One subfolder of images for each class.")],
    patches: Annotated[Patches, Option(help="What the descriptors learn from.")] = Patches.GRADIENT,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    plots: Annotated[
        Path | None, Option(metavar="DIR", help="Also try other dimensions, and write plots here.")
    ] = None,
) -> None:
    """Compare SKICA, KICA, SICA, ICA, PCA and SIFT at recognizing classes of object."""
    from resight.evaluation.keypoints import plots as drawing
    from resight.evaluation.keypoints.study import OTHER_DIMENSIONS, run_study, summarize

    if plots:
        try:
            plots.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {plots}: {error.strerror}") from error
    with progress_bars() as progress:
        bench = _load_bench(folder, patches, progress)
        study = run_study(bench, OTHER_DIMENSIONS if plots else (), progress)
    figures = summarize(study)
    classes = bench.classes.names
    if as_json:
        print(json.dumps(figures | {"classes": classes}))
    else:
        print(_markdown_table(figures))
    if plots:
        with output_file(plots / "dimensions.png") as draft:
            drawing.plot_dimensions(figures["by_dimensions"], figures["recognition_rate"]["sift"], draft)
        with output_file(plots / "confusion.png") as draft:
            drawing.plot_confusion(figures["confusion"], classes, draft)
        with output_file(plots / "bases.png") as draft:
            drawing.plot_bases(bench, study, draft)
        log.info("The plots are in %s", plots)


@app.command()
def match(
    first: Annotated[Path, Argument(metavar="IMAGE")],
    second: Annotated[Path, Argument(metavar="OTHER_IMAGE")],
    out: Annotated[Path, Option(metavar="PNG", help="The picture to write.")],
    descriptors: Annotated[Path | None, Option(metavar="FILE", help="Also use a link's descriptors.")] = None,
    train_on: Annotated[
        Path | None,
        Option("--train", metavar="FOLDER", help="Also use each method, fitted to these classes."),
    ] = None,
) -> None:
    """Draw the closest keypoint matches between two images, by SIFT and by learned descriptors."""
    from resight.appearance.keypoints.description import Descriptor, Sift
    from resight.appearance.keypoints.file import load_descriptors
    from resight.evaluation.keypoints.bench import TURNING, Setting
    from resight.evaluation.keypoints.classes import read_image
    from resight.evaluation.keypoints.plots import plot_matches
    from resight.evaluation.keypoints.study import DIMENSIONS
    from resight.learning.keypoints.family import METHODS

    first_image = read_image(first)
    second_image = read_image(second)
    by_name: dict[str, Descriptor] = {}
    if descriptors:
        by_name[descriptors.name] = load_descriptors(descriptors).descriptor
    with output_file(out) as draft, progress_bars() as progress:
        if train_on:
            bench = _load_bench(train_on, Patches.GRADIENT, progress)
            training_images = bench.classes.split(seed=0).training
            for name, method in with_progress(METHODS.items(), "Fitting", progress):
                setting = Setting(bench.turning, method)
                by_name[name.upper()] = bench.fit(setting, training_images, DIMENSIONS)
        # SIFT describes the keypoints of the first learned descriptor, but over its own span.
        samplings = [descriptor.sampling for descriptor in by_name.values()]
        sampling = samplings[0] if samplings else TURNING
        by_name["SIFT"] = Sift(sampling._replace(span=TURNING.span))
        counts = plot_matches(first_image, second_image, by_name, draft)
    for name, (matches, agreeing) in counts.items():
        print(f"{name}: {matches} matches, of which {agreeing} agree on one motion")


def _load_bench(folder: Path, patches: Patches, progress: Progress) -> "Bench":
    from resight.evaluation.keypoints.bench import Bench
    from resight.evaluation.keypoints.classes import read_classes

    classes = read_classes(folder)
    for cause in classes.unreadable:
        log.warning("Left out %s", cause)
    return Bench(classes, patches.value, progress)


def _markdown_table(figures: dict[str, dict[str, Any]]) -> str:
    header = ["Method", *(heading for heading, _ in COLUMNS.values())]
    rows = [header, ["---"] * len(header)]
    for method in figures["recognition_rate"]:
        row = [method.upper()]
        for figure, (_, number_format) in COLUMNS.items():
            by_method = figures[figure]
            row.append(format(by_method[method], number_format) if method in by_method else "")
        rows.append(row)
    lines = []
    for row in rows:
        cells = " | ".join(cell.ljust(COLUMN_WIDTH) for cell in row)
        lines.append(f"| {cells} |")
    return "\n".join(lines)
