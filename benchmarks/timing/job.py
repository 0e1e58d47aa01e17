"""What a case is: a function from `Inputs` to a `Job`, in the dictionary `CASES` of its module."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec


@dataclass
class Prepared:
    """A call that needs untimed work each time, such as a model with nothing cached on it."""

    prepare: Callable[[], Callable]


Work = Callable | Prepared


@dataclass
class Job:
    size: str
    work: Work
    floor: tuple[str, Work]
    peers: dict[str, Work] = field(default_factory=dict)  # the fastest replaces the floor


def afresh(build, call, *arguments, **keywords):
    """`call` on a new result of `build`, which is not timed."""
    return Prepared(lambda: partial(call, build(), *arguments, **keywords))


def installed(package):
    return find_spec(package) is not None
