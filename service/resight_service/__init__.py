"""The resight service: roles, storage, API and command line."""
