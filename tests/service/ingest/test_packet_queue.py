from types import SimpleNamespace

import pytest

from resight_service.ingest.packet_queue import FLUSH_AFTER_S, DroppedFrames, PacketQueue
from resight_service.ingest.stream import StreamError

KEYFRAME = SimpleNamespace(is_keyframe=True)
OTHER_FRAME = SimpleNamespace(is_keyframe=False)


def take_arrival_times(queue):
    times = []
    while queued := queue.get(timeout_s=0):
        times.append(queued.arrived_at)
    return times


def test_packets_may_wait_up_to_the_limit():
    dropped = DroppedFrames()
    queue = PacketQueue(dropped)
    for arrived_at in (0, 1, FLUSH_AFTER_S):
        queue.put(OTHER_FRAME, arrived_at)
    assert take_arrival_times(queue) == [0, 1, FLUSH_AFTER_S]
    assert dropped.undecoded == 0


def test_past_the_limit_everything_up_to_the_next_keyframe_is_dropped():
    dropped = DroppedFrames()
    queue = PacketQueue(dropped)
    queue.put(KEYFRAME, 0)
    queue.put(OTHER_FRAME, 1)
    queue.put(OTHER_FRAME, FLUSH_AFTER_S + 0.1)
    queue.put(OTHER_FRAME, 10)
    queue.put(KEYFRAME, 11)
    queue.put(OTHER_FRAME, 12)
    assert take_arrival_times(queue) == [11, 12]
    assert dropped.undecoded == 4


def test_the_last_packets_are_delivered_before_the_error():
    queue = PacketQueue(DroppedFrames())
    queue.put(KEYFRAME, 0)
    queue.end_with(StreamError("the stream ended"))
    assert queue.get(timeout_s=0).packet is KEYFRAME
    with pytest.raises(StreamError, match="the stream ended"):
        queue.get(timeout_s=0)
