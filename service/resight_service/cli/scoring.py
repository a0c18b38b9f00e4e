"""The command that scores every pair of crops in a manifest."""

import csv

from resight_service.cli.console import output_file, progress_bars
from resight_service.cli.options import EmbeddingFile, FromCamera, ManifestFile, ModelFile, OutCsv, ToCamera


def score(
    manifest: ManifestFile,
    from_camera: FromCamera,
    to_camera: ToCamera,
    out: OutCsv,
    model: ModelFile = None,
    embedding: EmbeddingFile = None,
) -> None:
    """Score every pair of crops from two cameras by appearance."""
    # The public API calls the same functions. It gives no count of patches, and is slower to import.
    from resight.appearance.scorer import read_scorer
    from resight.datasets.manifest import read_manifest
    from resight.links.all_pairs import score_pairs

    listed = read_manifest(manifest)
    scorer = read_scorer(model, embedding_file=embedding)
    earlier_rows, later_rows = listed.of_cameras(from_camera, to_camera)
    with (
        output_file(out) as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
        progress_bars() as progress,
    ):
        earlier_crops = [listed.load(row) for row in earlier_rows]
        later_crops = [listed.load(row) for row in later_rows]
        scores = score_pairs(earlier_crops, later_crops, scorer, progress)
        rounded = scores.score.round(4)
        writer = csv.writer(file)
        writer.writerow(("from_image", "to_image", "score", "patches"))
        for row, earlier in enumerate(earlier_rows):
            for column, later in enumerate(later_rows):
                writer.writerow(
                    (earlier.image, later.image, rounded[row, column], scores.searches[row, column])
                )
    print(f"{scores.score.size} pairs: {out}")
