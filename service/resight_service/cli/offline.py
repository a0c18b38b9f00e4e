"""The commands that match and score files, with no Redis."""

import csv
from collections import Counter

from resight.errors import InputError
from resight_service.cli.console import output_file, progress_bars, spreadsheet_text
from resight_service.cli.options import Config, FromCamera, ManifestFile, ModelFile, OutCsv, ToCamera

MATCH_COLUMNS = ("id", "camera", "time", "x", "y", "status", "matched_report", "probability", "travel_time_s")


def match(config: Config, out: OutCsv) -> None:
    """Match the vehicles in a site's recordings, and write a row for each report."""
    from resight.detection.playback import Player, in_time_order
    from resight.site import read_site
    from resight.survey import match_reports
    from resight.times import to_rfc3339

    site = read_site(config)
    rules, players = site.load_rules(), [Player(camera) for camera in site.recorded_cameras]
    if not players:
        raise InputError(f"{config}: no camera has a 'source', so there is nothing to match")
    with (
        output_file(out) as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
        progress_bars() as progress,
    ):
        reports = []
        for tick in in_time_order([player.ticks() for player in players]):
            reports += tick.reports
            progress(f"Detecting at {tick.camera}", tick.share_done)
        decisions = match_reports(site, reports, rules, progress)
        writer = csv.writer(file)
        writer.writerow(MATCH_COLUMNS)
        for report in sorted(reports, key=lambda report: (report.time_us, report.id)):
            decision = decisions[report.id]
            seen = (report.id, report.camera, to_rfc3339(report.time_us), *(report.centre or (None, None)))
            decided = (decision.status, decision.matched_report, decision.probability, decision.travel_time_s)
            writer.writerow(
                spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in seen + decided
            )
    counts = Counter(decision.status for decision in decisions.values())
    print(f"{len(reports)} reports, {counts['matched']} matched, {counts['ambiguous']} ambiguous: {out}")


def score(
    manifest: ManifestFile,
    from_camera: FromCamera,
    to_camera: ToCamera,
    out: OutCsv,
    model: ModelFile = None,
) -> None:
    """Score every pair of crops from two cameras by appearance."""
    from resight.identification.model import load_model
    from resight.identification.scoring import score_pairs
    from resight.manifest import read_manifest

    listed, loaded = read_manifest(manifest), load_model(model)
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
