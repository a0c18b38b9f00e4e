"""The commands for keypoint descriptors."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from resight.common.errors import InputError
from resight.common.progress import Progress, counted
from resight_service.cli.console import output_file, progress_bars
from resight_service.cli.options import FromCamera, ManifestFile, ModelFile, ToCamera

if TYPE_CHECKING:
    from resight.evaluation.keypoints.bench import Bench

log = logging.getLogger(__name__)
app = Typer(help="Train, compare and draw keypoint descriptors.", no_args_is_help=True)

COLUMNS = {
    "recognition_rate": ("Vote by class", ".1%"),
    "recognition_rate_by_image": ("Vote by image", ".1%"),
    "kurtosis": ("Kurtosis", ".2f"),
    "separability": ("Separability", ".3f"),
}


class Patches(StrEnum):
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

    cascade, vehicles = load_model(model), load_vehicles(manifest, from_camera, to_camera)
    require_enough(vehicles)
    with output_file(out) as draft, progress_bars() as progress:
        descriptor, calibration = train_descriptors(vehicles, cascade, progress)
        name = save_descriptors(descriptor, calibration, draft)
    low, high = calibration.undecided
    print(f"Descriptors {name}, from {len(vehicles)} vehicles: {out}")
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
        bench = _bench(folder, patches, progress)
        study = run_study(bench, OTHER_DIMENSIONS if plots else (), progress)
    figures, classes = summarize(study), bench.classes.names
    print(json.dumps(figures | {"classes": classes}) if as_json else _table(figures))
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

    images, used = (read_image(first), read_image(second)), dict[str, Descriptor]()
    if descriptors:
        used[descriptors.name] = load_descriptors(descriptors).descriptor
    with output_file(out) as draft, progress_bars() as progress:
        if train_on:
            bench = _bench(train_on, Patches.GRADIENT, progress)
            for name, method in counted(METHODS.items(), "Fitting", progress):
                setting = Setting(bench.turning, method)
                used[name.upper()] = bench.fit(setting, bench.classes.split(0)[0], DIMENSIONS)
        sampling = next((one.sampling for one in used.values()), TURNING)
        counts = plot_matches(*images, used | {"SIFT": Sift(sampling._replace(span=TURNING.span))}, draft)
    for name, (matches, agreeing) in counts.items():
        print(f"{name}: {matches} matches, of which {agreeing} agree on one motion")


def _bench(folder: Path, patches: Patches, progress: Progress) -> "Bench":
    from resight.evaluation.keypoints.bench import Bench
    from resight.evaluation.keypoints.classes import read_classes

    classes = read_classes(folder)
    for cause in classes.unreadable:
        log.warning("Left out %s", cause)
    return Bench(classes, patches.value, progress)


def _table(figures: dict[str, dict[str, Any]]) -> str:
    rows = [["Method", *(title for title, _ in COLUMNS.values())], ["---"] * (1 + len(COLUMNS))]
    for name in figures["recognition_rate"]:
        cells = (
            format(figures[key][name], style) if name in figures[key] else ""
            for key, (_, style) in COLUMNS.items()
        )
        rows.append([name.upper(), *cells])
    return "\n".join(f"| {' | '.join(cell.ljust(13) for cell in row)} |" for row in rows)
