"""The public JSON of reports, decisions and submissions."""
