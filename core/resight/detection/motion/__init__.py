"""The track source that finds vehicles by their motion against the background."""
