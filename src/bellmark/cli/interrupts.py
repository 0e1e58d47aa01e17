"""Ctrl-C ends the process quietly, wherever it lands."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130


@contextmanager
def ending_on_ctrl_c() -> Iterator[None]:
    """Unwind, so that half-written files are removed, and then wait for no thread.

    An import or the compiler may report a KeyboardInterrupt as some other error.
    """
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def press_again(unraisable: "sys.UnraisableHookArgs") -> None:
        if pressed:  # it landed in a callback or a finaliser, where errors are dropped
            threading.Timer(0.01, _thread.interrupt_main).start()
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = press_again
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # else it is to be ignored
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if pressed:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            with suppress(OSError):
                os.write(2, b"Stopped with Ctrl-C.\n")
            os._exit(INTERRUPTED)
