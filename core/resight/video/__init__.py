"""From files and streams to frames, each with its camera time."""
