"""The roles that work through reports: ingest, builder and matcher."""
