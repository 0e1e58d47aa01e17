"""Learners and exploration rules declare their settings as annotated class attributes."""

import copy
import dataclasses
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from bellmark.core.errors import (
    BellmarkError,
    check_choice,
    check_count,
    check_flag,
    check_number,
    suggestion,
)
from bellmark.learning.engine.part import Part
from bellmark.learning.task import Task
from bellmark.sources.user_code import running

Check = Callable[[str, Any], Any]


def setting(default: Any, check: Check) -> Any:
    """A setting whose values pass through `check(name, value)`. None means "not stated"."""
    return dataclasses.field(default=default, metadata={"check": check})


def fixed(value: Any) -> Any:
    """Withdraws an inherited setting, and gives it one value."""
    return dataclasses.field(default=value, init=False, repr=False)


def number(low: float = -math.inf, high: float = math.inf) -> Check:
    return lambda name, value: check_number(name, as_number(value), low, high)


def count(low: int, high: int) -> Check:
    return lambda name, value: check_count(name, as_number(value), low, high)


def one_of(*choices: str) -> Check:
    return lambda name, value: check_choice(name, value, choices)


def as_number(value: Any) -> Any:
    """The number that a text spells; anything else as it came, for a check to refuse."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


_CHECK_OF_TYPE = {"float": number(), "int": count(-(2**62), 2**62), "bool": check_flag}


@dataclass_transform(kw_only_default=True)
class Configurable(Part):
    """A part with named settings, which are checked on construction."""

    name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True)
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __new__(cls, *unnamed: Any, **settings: Any) -> Self:
        known = cls.options()
        if unnamed:
            raise BellmarkError(f"Give {cls.name} its settings by name: {', '.join(known)}.")
        for name in settings:
            if name.rstrip("_") not in known:
                hint = suggestion(name, known) if known else "It takes none."
                raise BellmarkError(f"{cls.name} has no setting {name!r}. {hint}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, field in self._fields().items():
            kind = getattr(field.type, "__name__", field.type)
            check = field.metadata.get("check", _CHECK_OF_TYPE.get(str(kind)))
            value = getattr(self, field.name)
            if check is not None and not (value is None and field.default is None):
                setattr(self, field.name, check(name, value))

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """An instance from settings as they are typed: `lambda`, or `initial-q`."""
        names = {name: field.name for name, field in cls._fields().items()}
        spelled = {name.replace("-", "_"): value for name, value in settings.items()}
        for name, field in cls._fields().items():
            if field.default is field.default_factory and name not in spelled:
                raise BellmarkError(f"{cls.name} needs the setting {name!r}.")
        return cls(**{names.get(name, name): value for name, value in spelled.items()})

    @classmethod
    def options(cls) -> dict[str, Any]:
        """Each setting with its default; None where that follows from the problem."""
        return {
            name: None if field.default is dataclasses.MISSING else field.default
            for name, field in cls._fields().items()
        }

    def settings(self) -> dict[str, Any]:
        """The settings in force, as the command line spells them."""
        values = {name: getattr(self, field.name) for name, field in self._fields().items()}
        return {
            name: value if isinstance(value, int | float | str) else str(value)
            for name, value in values.items()
            if value is not None
        }

    def prepare(self, task: Task) -> None:
        """Set the attributes that the compiled methods use. Runs once, as ordinary Python."""

    def prepared(self, task: Task) -> Self:
        """A copy that is ready for the loop."""
        part = copy.copy(self)
        part.prepare(task)
        return part

    @classmethod
    def _fields(cls) -> dict[str, dataclasses.Field[Any]]:
        return {field.name.rstrip("_"): field for field in dataclasses.fields(cls) if field.init}


Kind = TypeVar("Kind", bound=Configurable)


def find_class(
    what: str, text: str, known: Mapping[str, type[Kind]], base: type[Kind]
) -> tuple[type[Kind], str]:
    """The class that `name` or `file.py:Class` names, and whatever follows a further colon."""
    path, is_file, inside = text.rpartition(".py:")
    name, _, rest = inside.partition(":")
    if not is_file:
        return known[check_choice(what, name.strip().lower(), known)], rest
    with running(Path(f"{path}.py"), name) as found:
        if not (isinstance(found, type) and issubclass(found, base)):
            raise BellmarkError(f"{name} must be a subclass of bellmark.{base.__name__}.")
        return found, rest
