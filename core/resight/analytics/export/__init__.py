"""Statistics as files: tables and plots."""
