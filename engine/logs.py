"""Keeping patients' data out of the log.

An exception's message, a warning and a library's log line may quote a file's name or a cell of a table, so
only their types and places are kept. The user sees the whole sentence on screen.
"""

import logging
import re
import traceback
from collections.abc import Iterator
from os import PathLike

OWN_PACKAGES = ("engine", "gui", "cli")

_FORM = "%(asctime)s %(processName)s %(levelname)s %(name)s: %(message)s"
_WARNING = re.compile(r".*?:\d+: \w+")
_ABOUT_CODE = (ImportError, NameError, RecursionError)  # Their messages cannot quote data.


class PrivateFormatter(logging.Formatter):
    """Formats records without data. Our own messages must be constant, with paths as arguments."""

    def __init__(self) -> None:
        super().__init__(_FORM)

    def format(self, record: logging.LogRecord) -> str:
        changes = {"msg": _message(record), "args": None, "exc_info": None, "exc_text": None}
        line = super().format(logging.makeLogRecord(vars(record) | changes))
        return "\n".join([line, *_trace(record.exc_info[1] if record.exc_info else None)])


def _message(record: logging.LogRecord) -> str:
    if record.name == "py.warnings" and (place := _WARNING.match(record.getMessage())):
        return place[0]
    if record.name.partition(".")[0] not in OWN_PACKAGES:
        return f"at {record.filename}:{record.lineno}"
    values = tuple(
        _named(each) if isinstance(each, BaseException) else "[path]" if isinstance(each, PathLike) else each
        for each in record.args or ()
    )
    return str(record.msg) % values if values else str(record.msg)


def _trace(error: BaseException | None) -> Iterator[str]:
    """The error, then what caused it."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        yield f"{'Caused by ' if seen else ''}{_named(error)}"
        yield "".join(traceback.format_tb(error.__traceback__)).rstrip()
        seen.append(error)
        error = error.__cause__ or error.__context__


def _named(error: BaseException) -> str:
    detail = error if isinstance(error, _ABOUT_CODE) else isinstance(error, OSError) and error.strerror
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__
