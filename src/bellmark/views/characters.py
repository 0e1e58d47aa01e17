"""Text that any terminal can show, whatever a label holds and whatever its encoding lacks."""

import codecs
import re
import sys

STAND_IN = "bellmark-stand-in"  # the name of an error handler, for `str.encode` and for streams

_STAND_INS = dict(zip("↑↓←→↖↗↙↘·≈●○┄─│└×▁▂▃▄▅▆▇█━", "^v<>`//\\.~*o--|+x_.-:=+*#=", strict=True))
_STAND_INS |= {"α": "alpha", "γ": "gamma", "λ": "lambda", "δ": "delta", "π": "pi", "ε": "epsilon"}
_STAND_INS |= {"±": "+-", "²": "^2", "√": "sqrt ", "…": "...", "−": "-", "Σ": "sum ", "′": "'"}
_ASSIGNED = re.compile(r"(\)|\b[QHV][AB]?) $")  # what stands before the arrow of an update


def printable(text: object) -> str:
    """`text` with its control characters spelled out, so that a terminal obeys none of them."""
    if (whole := str(text)).isprintable():
        return whole
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole)


def printable_lines(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def encodable(text: str) -> str:
    """`text` with stand-ins for the characters that standard output lacks."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, STAND_IN).decode(encoding)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    """Our own signs become ASCII ones, and any other character is spelled out."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    if lacking == "←" and _ASSIGNED.search(error.object[max(error.start - 3, 0) : error.start]):
        return "<-", error.end
    return "".join(_STAND_INS.get(c) or ascii(c)[1:-1] for c in lacking), error.end


codecs.register_error(STAND_IN, _stand_in)
