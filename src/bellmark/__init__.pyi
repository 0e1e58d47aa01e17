# ruff: noqa: TID252  (the lazy loader reads relative imports)
from .core.errors import BellmarkError as BellmarkError
from .model.mdp import MDP as MDP

__version__: str
