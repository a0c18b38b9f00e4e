"""Links that teach themselves from a survey's recordings."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from resight.association.link_version import LinkVersion
from resight.common.directions import DirectionName, heads
from resight.common.errors import InputError
from resight.common.pool import run_jobs
from resight.common.progress import Progress
from resight.common.reports import Report
from resight.detection.playback import Recording, Segment
from resight.learning.self_training.train import SelfTrainingResult, TrainingData, self_train
from resight.offline.cache import ReportCache
from resight.offline.run import Survey
from resight.site import Link, Site
from resight.site.link import LinkKey

log = logging.getLogger(__name__)

REPORTS = 1000  # of each camera, that a lesson is given


def learn_models(
    site: Site,
    recordings: Sequence[Recording],
    rules: Mapping[LinkKey, LinkVersion],
    survey: Survey,
    cache: ReportCache,
    folder: Path,
    progress: Progress,
) -> dict[LinkKey, LinkVersion]:
    """The new rules of each link that has learned a better model. The models are saved in the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write models to {folder}: {error.strerror}") from error
    segments = [segment for recording in recordings for segment in recording.segments()]
    links, learned = [link for link in site.links if link.teaches_itself], {}
    windows_s = (survey.histories[link.key].timings[-1].window_s for link in links)
    jobs = [
        partial(_give_lesson, link, rules[link.key], window_s, segments, cache)
        for link, window_s in zip(links, windows_s, strict=True)
    ]
    lessons = run_jobs(jobs, lambda shares: progress("Learning", sum(shares) / len(shares)))
    for link, lesson in zip(links, lessons, strict=True):
        log.info("Link %r to %r: %s", *link.key, lesson.reason)
        if lesson.model:
            path = folder / "{}-to-{}.npz".format(*(quote(camera, safe="") for camera in link.key))
            lesson.model.save(path)
            log.info("Its model is saved as %s", path)
            learned[link.key] = replace(
                rules[link.key], scorer=rules[link.key].scorer.with_model(lesson.model)
            )
    return learned


def _give_lesson(
    link: Link,
    rules: LinkVersion,
    window_s: tuple[float, float],
    segments: Sequence[Segment],
    cache: ReportCache,
    tell: Callable[[float], None],
) -> SelfTrainingResult:
    """From the last of the traffic that both cameras recorded."""
    until_us = max((one.until_us for one in segments if one.camera.id == link.from_camera), default=0)
    later = last_reports(link.to_camera, link.to_direction, until_us + link.bound_us[1], segments, cache)
    earlier = last_reports(
        link.from_camera, link.from_direction, later[-1].time_us if later else 0, segments, cache
    )
    return self_train(TrainingData(earlier, later, window_s), rules.scorer)


def last_reports(
    camera: str,
    direction: DirectionName | None,
    until_us: int,
    segments: Sequence[Segment],
    cache: ReportCache,
) -> list[Report]:
    """With their crops, in time order."""

    def newest_first() -> Iterator[Report]:
        for segment in reversed(segments):
            if segment.camera.id == camera and segment.from_us < until_us:
                yield from sorted(cache.load(segment) or [], key=lambda one: -one.time_us)

    wanted = (one for one in newest_first() if one.time_us <= until_us and heads(one.heading_deg, direction))
    return list(islice(wanted, REPORTS))[::-1]
