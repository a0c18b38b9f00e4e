"""Logs, metrics and the wall clock."""
