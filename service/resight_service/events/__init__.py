"""Reading the event log, and writing events as CloudEvents."""
