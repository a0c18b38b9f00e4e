"""Tries each part of a site for `resight check`, and says what is wrong."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import NamedTuple

from resight.appearance.cascade.model import load_model
from resight.appearance.keypoints.file import load_descriptors
from resight.common.errors import InputError, naming_camera
from resight.common.spans import Span, covered_us, merge_spans
from resight.common.times import to_rfc3339
from resight.detection.health.monitor import PictureMonitor
from resight.detection.lines import crossing_pairs
from resight.detection.playback import Recording
from resight.detection.zone import Zone
from resight.networks.detector import open_detector
from resight.networks.embedding import Embedding
from resight.site import Camera, Link, Site
from resight_service.cli.setup.checking_inputs import check_inputs
from resight_service.cli.setup.checking_outputs import check_receivers
from resight_service.cli.setup.checking_pictures import picture_warnings, recording_warnings
from resight_service.cli.setup.checking_storage import check_storage
from resight_service.cli.setup.detector_speed import try_detector
from resight_service.cli.setup.findings import Finding
from resight_service.ingest.sampling import sample_stream
from resight_service.storage import Store
from resight_service.storage.binary import find_redis_server
from resight_service.storage.blobs import BlobStoreError

SAMPLE_S = 2  # of each stream
LONGEST_SAMPLE_S = 6  # of one whose picture may be blank or frozen
MIN_FRAME_RATE = 4.5  # the advice is 5, and a measured rate may fall a little short of it
MAX_SPEED_KMH = 250
KMH_PER_METRE_PER_US = 3.6e6
CAMERAS_AT_ONCE = 16


class _CameraCheck(NamedTuple):
    findings: list[Finding]
    recorded_spans: list[Span] | None = None  # None unless the camera has a readable recording
    zone: Zone | None = None  # None unless it has readable video


def check_site(site: Site, redis_url: str | None) -> Iterator[Finding]:
    """Yield the findings on the cameras, the links and Redis, each as soon as it is known."""
    yield Finding("ok", f"site file: {len(site.cameras)} cameras and {len(site.links)} links")
    recorded_spans = {}
    zones = {}
    with ThreadPoolExecutor(CAMERAS_AT_ONCE) as pool:
        checks = pool.map(partial(_check_camera, site), site.cameras)
        for camera, check in zip(site.cameras, checks, strict=True):
            recorded_spans[camera.id] = check.recorded_spans
            zones[camera.id] = check.zone
            yield from check.findings
            if site.links and not site.links_from(camera.id) and not site.links_to(camera.id):
                yield Finding("warning", f"camera {camera.id!r} is in no link, so its reports match nothing")
    for camera in site.cameras:  # one at a time, so that the timings are true
        yield from _check_detector(camera, zones[camera.id])
    yield from check_inputs(site)
    for link in site.links:
        yield from _check_link(link, recorded_spans[link.from_camera], recorded_spans[link.to_camera])
    yield from check_receivers(site)
    yield from check_storage(site)
    yield from _check_redis(site, redis_url)


def _check_camera(site: Site, camera: Camera) -> _CameraCheck:
    try:
        if settings := site.inputs_by_camera.get(camera.id):
            return _CameraCheck(
                _camera_findings(camera, f"the input {settings.name!r} gives its reports", [])
            )
        if camera.kind == "gateway":
            return _CameraCheck(_camera_findings(camera, "no source, so a gateway must push its reports", []))
        if camera.kind == "recording":
            return _check_recording(Recording(camera))
        return _check_stream(camera)
    except InputError as error:
        return _CameraCheck([Finding("problem", str(error))])


def _check_recording(recording: Recording) -> _CameraCheck:
    clips = recording.footage.clips
    width, height = clips[0].file.size
    frame_rate = clips[0].file.frame_rate
    period = f"{to_rfc3339(clips[0].from_us)} to {to_rfc3339(clips[-1].until_us)}"
    summary = f"{len(clips)} files, {width}x{height} at {frame_rate:.3g} frames a second, {period}"

    warnings = list(recording.footage.warnings)
    warnings += [f"{clip.file.path} is cut short" for clip in clips if clip.file.cut_short]
    warnings += _frame_rate_warnings(frame_rate)
    warnings += recording_warnings(recording)
    recorded_spans = merge_spans(span for clip in clips for span in clip.spans)
    zone = Zone(recording.camera, clips[0].file.size, recording.drawn_size)
    return _CameraCheck(_camera_findings(recording.camera, summary, warnings), recorded_spans, zone)


def _check_stream(camera: Camera) -> _CameraCheck:
    times_us = []
    zone = None
    monitor = PictureMonitor(camera)
    with naming_camera(camera.id):
        if camera.detector:
            open_detector(camera.detector)  # raises if the file cannot be used, even while the stream is down
        with closing(sample_stream(camera, LONGEST_SAMPLE_S)) as frames:
            for frame in frames:
                # This raises if the shapes do not fit the picture.
                zone = zone or Zone(camera, frame.size, camera.picture_size or frame.size)
                times_us.append(frame.time_us)
                if frame.size == zone.size:
                    monitor.step(frame, zone)
                if frame.time_us - times_us[0] >= SAMPLE_S * 1e6 and not monitor.is_unsure:
                    break
        if zone is None:
            raise InputError("it sent no picture")
    width, height = zone.size
    duration_us = max(1, times_us[-1] - times_us[0])
    frame_rate = (len(times_us) - 1) * 1e6 / duration_us
    summary = f"live, {width}x{height} at {frame_rate:.3g} frames a second"
    warnings = _frame_rate_warnings(frame_rate) + picture_warnings(monitor)
    return _CameraCheck(_camera_findings(camera, summary, warnings), zone=zone)


def _check_detector(camera: Camera, zone: Zone | None) -> Iterator[Finding]:
    if not camera.detector or not zone:
        return
    name = f"camera {camera.id!r}"
    try:
        summary, warnings = try_detector(camera.detector, camera, zone)
    except InputError as error:
        yield Finding("problem", f"{name}: {error}")
        return
    yield Finding("ok", f"{name}: {summary}")
    for warning in warnings:
        yield Finding("warning", f"{name}: {warning}")


def _camera_findings(camera: Camera, summary: str, warnings: list[str]) -> list[Finding]:
    name = f"camera {camera.id!r}"
    if camera.lines:
        summary += f"; lines {', '.join(map(repr, camera.lines))}"
    warnings = warnings + _line_warnings(camera)
    findings = [Finding("ok", f"{name}: {summary}")]
    findings += [Finding("warning", f"{name}: {warning}") for warning in warnings]
    return findings


def _line_warnings(camera: Camera) -> list[str]:
    return [
        f"the lines {first!r} and {second!r} cross, so a vehicle may meet them in either order: shorten them"
        for first, second in crossing_pairs(camera.lines)
    ]


def _frame_rate_warnings(frame_rate: float) -> list[str]:
    if frame_rate < MIN_FRAME_RATE:
        return ["under 5 frames a second, fast vehicles are missed: raise the rate"]
    return []


def _check_link(link: Link, upstream: list[Span] | None, downstream: list[Span] | None) -> Iterator[Finding]:
    """Check a link's files and travel times. The spans are what its two cameras have recorded."""
    name = f"link {link.from_camera!r} to {link.to_camera!r}"
    shortest_us, longest_us = link.bound_us
    try:
        model = load_model(link.model)
        summary = f"model {model.id}"
        if link.descriptors:
            summary += f" and descriptors {load_descriptors(link.descriptors, model).id}"
        if link.embedding:
            embedding = Embedding(link.embedding)
            summary += f" and embedding {embedding.id}, of {embedding.dimensions} values"
        yield Finding("ok", f"{name}: {summary}")
    except InputError as error:
        yield Finding("problem", f"{name}: {error}")

    if upstream and downstream:
        arrival_spans = [(start_us + shortest_us, end_us + longest_us) for start_us, end_us in upstream]
        if not any(covered_us(downstream, span) for span in arrival_spans):
            cause = "no trip within travel_time_s starts in one's video and ends in the other's"
            yield Finding("problem", f"{name}: {cause}; check their start times and time zones")

    if link.length_m:
        slowest_kmh = KMH_PER_METRE_PER_US * link.length_m / longest_us
        if slowest_kmh > MAX_SPEED_KMH:
            cause = f"even its longest trip is at {slowest_kmh:.0f} km/h"
            yield Finding("warning", f"{name}: {cause}; check the units")


def _check_redis(site: Site, url: str | None) -> Iterator[Finding]:
    try:
        if not url:
            yield Finding("ok", f"Redis: 'resight serve' will start its own, {find_redis_server()}")
            return
        with closing(Store(url, site)) as store:
            yield Finding("ok", "Redis answers, and its version and settings will do")
            store.require_storage()
            if store.blobs:
                store.blobs.check()
            if not store.database.is_durable():
                yield Finding(
                    "warning",
                    "Redis keeps no append-only file, so a restart loses reports: set appendonly yes",
                )
    except (InputError, BlobStoreError) as error:
        yield Finding("problem", str(error))
