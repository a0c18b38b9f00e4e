"""Turns video into one report for each passing vehicle (sections 7.1 and 7.3).

A track source (`track_source.py`) follows the vehicles. `crossings.py` finds when each one crosses the line,
and `track_reporter.py` makes its report. Streams enter at `reporter.py`, and recordings at `playback.py`.
"""
