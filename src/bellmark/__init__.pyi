# ruff: noqa: TID252  (the lazy loader reads relative imports)
from .core.errors import BellmarkError as BellmarkError
from .model.black_box import BlackBox as BlackBox
from .model.mdp import MDP as MDP
from .planning.evaluate import Evaluation as Evaluation
from .planning.evaluate import evaluate as evaluate
from .planning.solution import Solution as Solution
from .planning.solve import solve as solve
from .planning.sweeps import sweeps as sweeps
from .sources.arrays import from_arrays as from_arrays
from .sources.grid import from_grid as from_grid
from .sources.gym import from_gymnasium as from_gymnasium
from .worlds.load import load as load

__version__: str
