"""The ingest role: from a site's streams and recordings to stored reports."""
