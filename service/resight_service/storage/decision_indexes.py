"""Keeping the indexes of reviews, candidates and matches in step with a report's decision."""

from resight.association.assignment import Decision
from resight.links.sample import BestCandidate
from resight_service.storage.client import Pipeline
from resight_service.storage.history.marks import mark_changed
from resight_service.storage.keys import Keys, index_member, link_member, trip_member
from resight_service.storage.records import Record


def reindex_decision(pipeline: Pipeline, keys: Keys, record: Record, old: Decision, new: Decision) -> None:
    """Queue the commands that move a report from its old decision's indexes to its new decision's."""
    _reindex_review(pipeline, keys, record, old, new)
    _drop_ambiguity(pipeline, keys, record, old)
    _reindex_unmatched_candidate(pipeline, keys, record, old, new)
    if new.matched_report != old.matched_report:
        _reindex_match(pipeline, keys, record, old, new)
        mark_changed(pipeline, keys, [record])


def _reindex_review(pipeline: Pipeline, keys: Keys, record: Record, old: Decision, new: Decision) -> None:
    if new.review:
        pipeline.zadd(keys.reviewed, {index_member(record.time_us, record.id): 0})
    elif old.review:
        pipeline.zrem(keys.reviewed, index_member(record.time_us, record.id))


def _drop_ambiguity(pipeline: Pipeline, keys: Keys, record: Record, old: Decision) -> None:
    """Format version 1 indexed ambiguous reports. Their ids must still go when they do."""
    if old.status == "ambiguous" and old.candidates:
        pipeline.zrem(keys.ambiguous((old.candidates[0].camera, record.camera)), record.id)


def _reindex_unmatched_candidate(
    pipeline: Pipeline, keys: Keys, record: Record, old: Decision, new: Decision
) -> None:
    old_best = BestCandidate.of(old)
    if old_best and not old_best.matched:
        trip = trip_member(record.id, old_best.report, old_best.travel_time_s)
        pipeline.zrem(keys.unmatched_candidates((old_best.camera, record.camera)), trip)

    new_best = BestCandidate.of(new)
    if new_best and not new_best.matched:
        trip = trip_member(record.id, new_best.report, new_best.travel_time_s)
        pipeline.zadd(keys.unmatched_candidates((new_best.camera, record.camera)), {trip: record.time_us})


def _reindex_match(pipeline: Pipeline, keys: Keys, record: Record, old: Decision, new: Decision) -> None:
    member = index_member(record.time_us, record.id)
    if old.matched_report and old.matched_camera:
        trip = trip_member(record.id, old.matched_report, old.travel_time_s)
        pipeline.zrem(keys.trips((old.matched_camera, record.camera)), trip)
        pipeline.srem(keys.successor(old.matched_report), record.id)
        pipeline.zrem(keys.matches(None), member)
        pipeline.zrem(keys.matches(record.camera), member)

    if new.matched_report and new.matched_camera:
        trip = trip_member(record.id, new.matched_report, new.travel_time_s)
        pipeline.zadd(keys.trips((new.matched_camera, record.camera)), {trip: record.time_us})
        pipeline.sadd(keys.matched_links, link_member((new.matched_camera, record.camera)))
        pipeline.sadd(keys.successor(new.matched_report), record.id)
        pipeline.zadd(keys.matches(None), {member: 0})
        pipeline.zadd(keys.matches(record.camera), {member: 0})
