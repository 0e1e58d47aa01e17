"""The `bellmark` command as a process: its streams, Ctrl-C, and its exit status."""

import atexit
import errno
import gc
import sys

from bellmark.cli.interrupts import ending_on_ctrl_c

BAD_INPUT = 2


def main(arguments: list[str] | None = None) -> None:
    """Run one command, and exit with its status. With no `arguments`, the process is ours."""
    if arguments is not None:
        _run(arguments, arguments)
        return
    with ending_on_ctrl_c():
        # Numba's import makes many lasting objects, and collecting them, then or at exit, is slow.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        _run(None, sys.argv[1:])


def _run(arguments: list[str] | None, words: list[str]) -> None:
    from bellmark.cli.app import app
    from bellmark.cli.streams import prepare_streams, print_error, settle_streams
    from bellmark.core.errors import BellmarkError

    prepare_streams()
    try:
        app(arguments, prog_name="bellmark", obj=words)
    except BellmarkError as error:
        print_error(error)
    except MemoryError:
        print_error("There is not enough memory. Use a smaller problem, or fewer seeds or arms.")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print_error(f"Cannot write: {error.strerror}. Make room on the disk, and run it again.")
    finally:
        settle_streams()
    sys.exit(BAD_INPUT)
