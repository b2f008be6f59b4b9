"""Sets up structlog: JSON for a log collector, readable lines for a person."""

import logging
import sys
import threading
from contextlib import suppress
from enum import StrEnum
from typing import TextIO


class LogFormat(StrEnum):
    AUTO = "auto"
    JSON = "json"
    TEXT = "text"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class _Writer:
    """Drops the lines that it cannot write, so that a closed log or a full disk stops no work."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lock = threading.Lock()

    def msg(self, line: str) -> None:
        with self._lock, suppress(OSError, ValueError):
            print(line + "\n", end="", file=self._stream, flush=True)

    debug = info = warning = error = exception = critical = msg


def configure_logging(format: LogFormat, level: LogLevel, stream: TextIO | None = None) -> None:
    """Sends the log to the stream. Tracebacks show no local variables, which may hold credentials."""
    import structlog
    from rich.console import Console

    stream = stream or sys.stderr
    terminal, writer = Console(file=stream), _Writer(stream)
    is_json = format is LogFormat.JSON or (format is LogFormat.AUTO and not terminal.is_terminal)
    colors = terminal.is_terminal and not terminal.no_color
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso" if is_json else "%H:%M:%S", utc=is_json),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer()
            if is_json
            else structlog.dev.ConsoleRenderer(colors=colors, exception_formatter=structlog.dev.plain_traceback),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=lambda *_: writer,
    )
