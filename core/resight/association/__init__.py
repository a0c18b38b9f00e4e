"""From pair scores to one-to-one decisions. Each is a pure function of the scores near it."""
