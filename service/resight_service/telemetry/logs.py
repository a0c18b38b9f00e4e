"""Logging to standard error, a line for each message: as text, or as JSON for a collector."""

import json
import logging
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime

_role = "command"


def one_line(text: str) -> str:
    """Return users' text with its control characters spelled out, so that it cannot forge a line."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def name_role(role: str) -> None:
    """Set the role that this process's JSON log lines carry."""
    global _role
    _role = role


class _OneLineHandler(logging.Handler):
    """A handler that writes each message to standard error as one line."""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg = one_line(record.getMessage())
        record.args = None
        # sys.stderr is looked up each time, because a progress bar replaces it.
        with suppress(OSError):  # the log's file may be on the full disk that it is to tell of
            print(self.format(record), file=sys.stderr, flush=True)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "role": _role,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def logs_json() -> bool:
    """Return whether the environment asks for logs in JSON."""
    return os.environ.get("RESIGHT_LOG_FORMAT", "").strip().lower() == "json"


def set_up_logging() -> None:
    handler = _OneLineHandler()
    if logs_json():
        handler.setFormatter(_JsonFormatter())
    else:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    for package in ("resight", "resight_service"):
        logging.getLogger(package).setLevel(logging.INFO)
