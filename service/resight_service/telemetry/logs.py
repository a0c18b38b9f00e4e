"""Logging to standard error, a line for each message: as text, or as JSON for a collector."""

import json
import logging
import os
import sys
from datetime import UTC, datetime

_role = "command"


def one_line(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot forge a line."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def name_role(role: str) -> None:
    global _role
    _role = role


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = one_line(record.getMessage()), None
        print(self.format(record), file=sys.stderr, flush=True)  # looked up now, as a progress bar swaps it


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "role": _role,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        return json.dumps(
            entry | ({"exception": self.formatException(record.exc_info)} if record.exc_info else {})
        )


def logs_json() -> bool:
    return os.environ.get("RESIGHT_LOG_FORMAT", "").strip().lower() == "json"


def set_up_logging() -> None:
    handler = _Handler()
    handler.setFormatter(
        _AsJson() if logs_json() else logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
    )
    logging.basicConfig(handlers=[handler])
    for package in ("resight", "resight_service"):
        logging.getLogger(package).setLevel(logging.INFO)
