"""Standard output and error, whatever their encoding, and even if they are closed or full."""

import io
import logging
import os
import sys
from contextlib import suppress
from typing import TextIO

from bellmark.views.characters import STAND_IN, printable_lines


def prepare_streams() -> None:
    """Not every encoding has arrows, and a note may quote a label with escape codes in it."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=STAND_IN)
    logging.getLogger("bellmark").addFilter(_make_printable)


def print_error(message: object) -> None:
    with suppress(OSError):
        print(f"Error: {printable_lines(message)}", file=sys.stderr)


def settle_streams() -> None:
    """What a stream will not take is dropped, so that the exit status stays the command's."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            discard(stream)


def discard(stream: TextIO) -> None:
    """Send what is left nowhere, or else Python would try it again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg = printable_lines(record.msg)
    return True
