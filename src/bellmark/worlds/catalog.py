"""The worlds that ship with Bellmark: each `@world` in this package, and each file in maps/."""

import importlib
import pkgutil
from collections.abc import Iterator
from importlib import resources

from bellmark import worlds
from bellmark.worlds.world import DECLARED, World

FIRST = "jackpot"  # where a newcomer begins; the rest follow by name


def _found() -> Iterator[World]:
    for module in pkgutil.iter_modules(worlds.__path__):
        if module.name != "load":  # which imports the catalog
            importlib.import_module(f"{worlds.__name__}.{module.name}")
    yield from DECLARED
    for file in (resources.files(worlds) / "maps").iterdir():
        if file.name.endswith(".toml"):
            text = file.read_text("utf-8")
            description = text.partition("\n")[0].removeprefix("# ")
            yield World(file.name.removesuffix(".toml"), description, toml=text)


WORLDS = {
    world.name: world
    for world in sorted(_found(), key=lambda world: (world.name != FIRST, world.name))
}
