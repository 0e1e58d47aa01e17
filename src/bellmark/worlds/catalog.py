"""The worlds that ship with Bellmark. Each is declared here, once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

from bellmark.model.continuous import Continuous
from bellmark.model.mdp import MDP
from bellmark.sources.grid import from_grid, override_grid, parse_grid
from bellmark.worlds import chains, control, games, operations, proxies, textbook_grids
from bellmark.worlds.garnet import garnet
from bellmark.worlds.hospital import hospital
from bellmark.worlds.settings import QUESTION, check_settings, dotted, keyword_defaults


@dataclass(frozen=True)
class World:
    name: str
    description: str
    function: Callable[..., MDP | Continuous] | None = None  # None for the grid in maps/NAME.toml

    @property
    def toml(self) -> str | None:
        """The text of a grid's file."""
        if self.function is not None:
            return None
        return (resources.files("bellmark.worlds") / "maps" / f"{self.name}.toml").read_text(
            "utf-8"
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The world's own settings, by dotted key, with their defaults."""
        if self.function is not None:
            return keyword_defaults(self.function)
        stated = dotted(keyword_defaults(from_grid) | parse_grid(str(self.toml)))
        return {key: value for key, value in stated.items() if key not in ("map", *QUESTION)}

    def build(self, settings: Mapping[str, Any]) -> MDP | Continuous:
        check_settings(settings, keyword_defaults(self.function or from_grid))
        if self.function is None:
            return override_grid(parse_grid(str(self.toml)), settings)
        return self.function(**settings)


WORLDS = {
    world.name: world
    for world in (
        World("jackpot", "A small prize nearby hides a jackpot farther on"),
        World("spine", "Six cells, a goal and a pit: small enough to check by hand"),
        World("trap", "A near 0.3 against a far 1, with no cost for a step"),
        World("lettered", "Twelve cells with a goal beside a pit"),
        World("corridor", "Four states in a line, with the goal at the right", chains.corridor),
        World("cliff", "The cliff walk, where Q-learning and SARSA part ways"),
        World("classic", "The slippery 4 x 3 grid of Russell and Norvig"),
        World("grid-4x4", "The textbook grid for evaluating a policy, with two exits"),
        World(
            "grid-5x5", "The textbook grid with two jumps and no ending", textbook_grids.grid_5x5
        ),
        World("windy", "A crosswind pushes each move upward", textbook_grids.windy),
        World("dyna-maze", "A maze that pays only at the goal, where planning helps"),
        World("random-walk", "Nineteen states and no choice, for prediction", chains.random_walk),
        World(
            "maximization-bias",
            "Noisy bad gambles that Q-learning overrates",
            chains.maximization_bias,
        ),
        World("river-swim", "A large prize upstream, against the current", chains.river_swim),
        World("deep-sea", "One route in a thousand pays, so dithering fails", chains.deep_sea),
        World("bandit", "The ten-armed testbed, or Bernoulli or Gaussian arms", games.bandit),
        World("blackjack", "Hit or stick, against a dealer with an infinite deck", games.blackjack),
        World("gambler", "Stake on an unfair coin to reach 100, with many ties", games.gambler),
        World("inventory", "When and how much to order, under random demand", operations.inventory),
        World("car-rental", "Move cars overnight between Jack's two lots", operations.car_rental),
        World(
            "access-control",
            "Which customers get a server; try the average reward",
            operations.access_control,
        ),
        World("hospital", "Admit or defer planned patients, in 179,928 states", hospital),
        World("warehouse", "Paid per parcel, a robot blocks aisles", proxies.warehouse),
        World(
            "warehouse-intended", "The same, paid for what was meant", proxies.warehouse_intended
        ),
        World("recommender", "Paid per click, it serves bait and loses users", proxies.recommender),
        World("recommender-intended", "The same, with bait worth 0", proxies.recommender_intended),
        World("garnet", "A random problem of any size", garnet),
        World(
            "short-corridor",
            "States that look alike need a stochastic policy",
            control.short_corridor,
        ),
        World("baird", "Off-policy learning with features diverges", control.baird),
        World("cart-pole", "Continuous: balance a pole on a cart", control.cart_pole),
        World("mountain-car", "Continuous: rock a weak car up a hill", control.mountain_car),
        World("pendulum", "Continuous, with a real torque: swing up and stay", control.pendulum),
        World("arm", "Continuous: six joints reach for a target", control.arm),
    )
}
