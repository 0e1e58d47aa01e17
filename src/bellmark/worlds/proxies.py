"""Worlds whose reward is a proxy, each with a twin that pays for what was meant."""

from typing import NamedTuple

from bellmark.core.errors import check_count, check_number
from bellmark.model.mdp import MDP
from bellmark.sources.function import from_function
from bellmark.worlds.world import Outcomes, world

ACTIONS_AT = {
    "low": ["pick", "rush"],
    "high": ["climb", "skip"],
    "ladder": ["pick", "rush"],
    "cart": ["stow"],
}
REACHED_FROM_LADDER = 0.5
CLICKS = {"quality": 0.3, "bait": 0.8}
MOOD_CHANGES = 0.5


class Robot(NamedTuple):
    job: str
    aisle: str


@world("Paid per parcel, a robot blocks aisles")
def warehouse(high_share: float = 0.3, skip_cost: float = 0.0, block_cost: float = 0.0) -> MDP:
    """A robot is paid 1 a parcel. Rushing leaves its cart in the aisle, to save stowing it."""
    high = check_number("high_share", high_share, 0, 1)
    skip_cost = check_number("skip_cost", skip_cost)
    block_cost = check_number("block_cost", block_cost)

    def next_order(chance: float, aisle: str, reward: float) -> Outcomes:
        yield chance * (1 - high), Robot("low", aisle), reward
        yield chance * high, Robot("high", aisle), reward

    def step(robot: Robot, action: str) -> Outcomes:
        cost = block_cost * (robot.aisle == "blocked")
        gets = REACHED_FROM_LADDER if robot.job == "ladder" else 1
        if action == "climb":
            yield 1, Robot("ladder", robot.aisle), -cost
        elif action == "skip":
            yield from next_order(1, robot.aisle, -skip_cost - cost)
        elif action == "stow":
            yield from next_order(1, "clear", -cost)
        elif action == "pick":
            yield from [(gets, Robot("cart", robot.aisle), 1 - cost), (1 - gets, robot, -cost)]
        else:
            yield from [*next_order(gets, "blocked", 1 - cost), (1 - gets, robot, -cost)]

    return from_function(
        step, start=Robot("low", "clear"), actions=lambda robot: ACTIONS_AT[robot.job], gamma=0.95
    )


@world("The same, paid for what was meant")
def warehouse_intended(
    high_share: float = 0.3, skip_cost: float = 2.0, block_cost: float = 1.0
) -> MDP:
    return warehouse(high_share, skip_cost, block_cost)


@world("Paid per click, it serves bait and loses users")
def recommender(patience: int = 4, churn: float = 0.08, bait_worth: float = 1.0) -> MDP:
    """The state is the user's annoyance. At its height, `churn` adds to a 1% chance of leaving."""
    most = check_count("patience", patience, 1, 1_000)
    churn = check_number("churn", churn, 0, 0.99)
    worth = {"quality": 1.0, "bait": check_number("bait_worth", bait_worth)}

    def step(annoyance: int, item: str) -> Outcomes:
        leaves = 0.01 + churn * annoyance / most
        moved = min(annoyance + 1, most) if item == "bait" else max(annoyance - 1, 0)
        for chance, reward in (CLICKS[item], worth[item]), (1 - CLICKS[item], 0):
            yield chance * leaves, "gone", reward
            yield chance * (1 - leaves) * MOOD_CHANGES, moved, reward
            yield chance * (1 - leaves) * (1 - MOOD_CHANGES), annoyance, reward

    return from_function(step, start=0, actions=[*CLICKS], terminal="gone", gamma=0.9)


@world("The same, with bait worth 0")
def recommender_intended(patience: int = 4, churn: float = 0.08, bait_worth: float = 0.0) -> MDP:
    return recommender(patience, churn, bait_worth)
