"""A survey: recordings in and decisions out, with no service."""
