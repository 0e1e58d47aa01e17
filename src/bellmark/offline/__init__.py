"""Learn a policy from logs, and say whether the logs prove anything about it."""

import sys
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    """Importing this package binds `bellmark.offline` to it, so it must answer for the function."""

    @property
    def __wrapped__(self) -> Any:
        from bellmark.offline.study import offline

        return offline

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        return self.__wrapped__(*arguments, **settings)


sys.modules[__name__].__class__ = _Callable
