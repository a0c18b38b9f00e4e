"""Trying each part of a site, and saying what to mend."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Literal, NamedTuple

from resight.appearance.cascade.model import load_model
from resight.appearance.keypoints.file import load_descriptors
from resight.common.errors import InputError, naming_camera
from resight.common.spans import Span, covered_us, joined
from resight.common.times import to_rfc3339
from resight.detection.playback import Recording
from resight.detection.zone import Zone
from resight.site import Camera, Link, Site
from resight_service.ingest.sampling import sample_stream
from resight_service.storage import Store
from resight_service.storage.binary import find_redis_server

SAMPLE_S = 2
MIN_FRAME_RATE = 4.5
MAX_SPEED_KMH = 250
AT_ONCE = 16


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    text: str


class _Source(NamedTuple):
    findings: list[Finding]
    spans: list[Span] | None = None  # of a recording


def check_site(site: Site, redis_url: str | None) -> Iterator[Finding]:
    yield Finding("ok", f"site file: {len(site.cameras)} cameras and {len(site.links)} links")
    spans = {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for camera, source in zip(site.cameras, pool.map(_check_camera, site.cameras), strict=True):
            spans[camera.id] = source.spans
            yield from source.findings
            if site.links and not site.links_from(camera.id) and not site.links_to(camera.id):
                yield Finding("warning", f"camera {camera.id!r} is in no link, so its reports match nothing")
    for link in site.links:
        yield from _check_link(link, spans[link.from_camera], spans[link.to_camera])
    yield from _check_redis(site, redis_url)


def _check_camera(camera: Camera) -> _Source:
    try:
        if camera.kind == "gateway":
            return _Source(
                [Finding("ok", f"camera {camera.id!r}: no source, so a gateway must push its reports")]
            )
        return _check_recording(Recording(camera)) if camera.kind == "recording" else _check_stream(camera)
    except InputError as error:
        return _Source([Finding("problem", str(error))])


def _check_recording(recording: Recording) -> _Source:
    name, clips = f"camera {recording.camera.id!r}", recording.footage.clips
    (width, height), rate = clips[0].file.size, clips[0].file.frame_rate
    period = f"{to_rfc3339(clips[0].from_us)} to {to_rfc3339(clips[-1].until_us)}"
    warnings = recording.footage.warnings + [f"{c.file.path} is cut short" for c in clips if c.file.cut_short]
    findings = [
        Finding(
            "ok", f"{name}: {len(clips)} files, {width}x{height} at {rate:.3g} frames a second, {period}"
        ),
        *(Finding("warning", f"{name}: {warning}") for warning in warnings + _rate_warnings(rate)),
    ]
    return _Source(findings, joined((clip.from_us, clip.until_us) for clip in clips))


def _check_stream(camera: Camera) -> _Source:
    with naming_camera(camera.id):
        seen = [(frame.time_us, frame.size) for frame in sample_stream(camera, SAMPLE_S)]
        width, height = size = seen[0][1]
        Zone(camera, size, camera.picture_size or size)
    name, rate = f"camera {camera.id!r}", (len(seen) - 1) * 1e6 / max(1, seen[-1][0] - seen[0][0])
    found = Finding("ok", f"{name}: live, {width}x{height} at {rate:.3g} frames a second")
    return _Source([found, *(Finding("warning", f"{name}: {warning}") for warning in _rate_warnings(rate))])


def _rate_warnings(rate: float) -> list[str]:
    return (
        ["under 5 frames a second, fast vehicles are missed: raise the rate"] if rate < MIN_FRAME_RATE else []
    )


def _check_link(link: Link, upstream: list[Span] | None, downstream: list[Span] | None) -> Iterator[Finding]:
    name, (shortest_us, longest_us) = f"link {link.from_camera!r} to {link.to_camera!r}", link.bound_us
    try:
        model = load_model(link.model)
        descriptors = (
            f" and descriptors {load_descriptors(link.descriptors, model).id}" if link.descriptors else ""
        )
        yield Finding("ok", f"{name}: model {model.id}{descriptors}")
    except InputError as error:
        yield Finding("problem", f"{name}: {error}")
    if upstream and downstream:
        arrivals = ((start + shortest_us, end + longest_us) for start, end in upstream)
        if not any(covered_us(downstream, span) for span in arrivals):
            cause = "no trip within travel_time_s starts in one's video and ends in the other's"
            yield Finding("problem", f"{name}: {cause}; check their start times and time zones")
    if link.length_m and (least_kmh := 3.6e6 * link.length_m / longest_us) > MAX_SPEED_KMH:
        yield Finding("warning", f"{name}: even its longest trip is at {least_kmh:.0f} km/h; check the units")


def _check_redis(site: Site, url: str | None) -> Iterator[Finding]:
    try:
        if not url:
            yield Finding("ok", f"Redis: 'resight serve' will start its own, {find_redis_server()}")
            return
        with closing(Store(url, site)) as store:
            yield Finding("ok", "Redis answers, and its version and settings will do")
            if not store.database.is_durable():
                yield Finding(
                    "warning",
                    "Redis keeps no append-only file, so a restart loses reports: set appendonly yes",
                )
    except InputError as error:
        yield Finding("problem", str(error))
