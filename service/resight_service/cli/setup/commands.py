"""The commands for setting a site up: `preview` and `check`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from resight.common.errors import InputError, naming_camera
from resight_service.cli.console import output_file, progress_bars
from resight_service.cli.options import Config, OptionalRedisUrl
from resight_service.telemetry.logs import one_line

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
DEFAULT_PREVIEW = Path("preview.png")


def preview(
    config: Config,
    camera: Annotated[str | None, Option(metavar="ID", help="Needed if several have a source.")] = None,
    out: Annotated[
        Path, Option(metavar="FILE", help="A .png or .jpg picture, or an .mp4.")
    ] = DEFAULT_PREVIEW,
    seconds: Annotated[float, Option(min=1, max=300, help="How much video to look at.")] = 30,
    skip: Annotated[float, Option(min=0, max=1e8, help="Seconds into a recording at which to begin.")] = 0,
) -> None:
    """Draw a camera's zone, line, tracks and reports on its video."""
    import cv2

    from resight.site import read_site
    from resight.video.writing import write_mp4
    from resight_service.cli.setup.previewing import choose_camera, watch

    suffix = out.suffix.lower()
    if suffix not in (*PICTURE_SUFFIXES, ".mp4"):
        raise InputError(f"cannot write {out}: its name must end in .png, .jpg or .mp4")
    chosen_camera = choose_camera(read_site(config), camera)
    with output_file(out) as draft, progress_bars() as progress:
        watched, drawn_size = watch(chosen_camera, skip, seconds, progress)
        frame_count = len(watched)
        with naming_camera(chosen_camera.id):
            if suffix in PICTURE_SUFFIXES:
                _, encoded = cv2.imencode(suffix, watched.picture(drawn_size))
                draft.write_bytes(encoded.tobytes())
            else:
                frame_rate = max(1, round(frame_count / seconds))
                write_mp4(draft, watched.frames(drawn_size), frame_rate)
    width, height = drawn_size
    print(f"{len(watched.reports)} reports in {frame_count} frames of {width}x{height}: {out}")


def check(config: Config, redis_url: OptionalRedisUrl = None) -> None:
    """Test a site file, its sources, its models and Redis, and say what to mend."""
    from resight.site import read_site
    from resight_service.cli.setup.checking import check_site

    problems = 0
    for finding in check_site(read_site(config), redis_url):
        print(f"{finding.level:8} {one_line(finding.text)}", flush=True)
        if finding.level == "problem":
            problems += 1
    print(f"{problems} to mend." if problems else "Nothing to mend.")
    raise Exit(1 if problems else 0)
