"""The supervisor, and each role's process."""
