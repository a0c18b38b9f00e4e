"""Turns video files and streams into frames, each with its camera time."""
