import pytest

from resight.video.stream_clock import StreamClock


def test_a_streams_frames_keep_their_spacing_through_delays_and_a_restart():
    stall_from_us = 5_000_000
    stall_until_us = 9_000_000
    restart_us = 15_000_000
    clock = StreamClock()
    for sent_us in range(0, 20_000_000, 100_000):
        jitter_us = sent_us % 70_000
        arrival_us = max(sent_us, stall_until_us) if sent_us > stall_from_us else sent_us + jitter_us
        stamp_us = sent_us + 777 if sent_us < restart_us else sent_us - restart_us
        assert clock.time_of(stamp_us, arrival_us) == sent_us


@pytest.mark.parametrize("pace", [0.999, 1.001])
def test_a_drifting_cameras_times_stay_near_the_time_of_day(pace):
    clock = StreamClock()
    for arrival_us in range(0, 10**10, 10**6):
        stamp_us = round(arrival_us * pace)
        assert abs(clock.time_of(stamp_us, arrival_us) - arrival_us) <= 61_000
