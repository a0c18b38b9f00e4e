"""Logging to standard error, a line for each message."""

import logging
import sys


def one_line(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot forge a line."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = one_line(record.getMessage()), None
        print(self.format(record), file=sys.stderr, flush=True)  # looked up now, as a progress bar swaps it


def set_up_logging() -> None:
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S", handlers=[_Handler()]
    )
    for package in ("resight", "resight_service"):
        logging.getLogger(package).setLevel(logging.INFO)
