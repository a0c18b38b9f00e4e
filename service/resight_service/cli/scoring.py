"""The command that scores every pair of crops in a manifest."""

import csv

from resight_service.cli.console import output_file, progress_bars
from resight_service.cli.options import FromCamera, ManifestFile, ModelFile, OutCsv, ToCamera


def score(
    manifest: ManifestFile,
    from_camera: FromCamera,
    to_camera: ToCamera,
    out: OutCsv,
    model: ModelFile = None,
) -> None:
    """Score every pair of crops from two cameras by appearance."""
    from resight.appearance.all_pairs import score_pairs
    from resight.appearance.scorer import read_scorer
    from resight.datasets.manifest import read_manifest

    listed, loaded = read_manifest(manifest), read_scorer(model)
    earlier, later = listed.seen_by(from_camera), listed.seen_by(to_camera)
    with (
        output_file(out) as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
        progress_bars() as progress,
    ):
        scores = score_pairs(
            [listed.load(row) for row in earlier], [listed.load(row) for row in later], loaded, progress
        )
        writer = csv.writer(file)
        writer.writerow(("from_image", "to_image", "score", "patches"))
        for first, values, searches in zip(earlier, scores.score.round(4), scores.searches, strict=True):
            writer.writerows(
                (first.image, second.image, *cells)
                for second, *cells in zip(later, values, searches, strict=True)
            )
    print(f"{scores.score.size} pairs: {out}")
