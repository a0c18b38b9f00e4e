"""The demo: a simulated district on a running service."""
