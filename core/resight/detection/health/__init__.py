"""Checks on a camera's picture, so that a view that cannot be counted is not taken for an empty road."""
