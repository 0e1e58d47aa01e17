"""Games of chance: bandits, the gambler's problem and blackjack."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.errors import BellmarkError, check_count, check_number
from bellmark.model.mdp import MDP
from bellmark.sources.function import from_function
from bellmark.worlds.world import Outcomes, world

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}  # an infinite deck
TESTBED_ARMS = 10

Numbers = str | float | Sequence[float]


@world("The ten-armed testbed, or Bernoulli or Gaussian arms")
def bandit(
    arms: int | None = None,
    bernoulli: Numbers | None = None,
    gaussian: Numbers | None = None,
    noise: float | None = None,
) -> MDP:
    """Each pull is an episode. `bernoulli` or `gaussian` lists the arms' means, as in `0.4,0.6`.

    With neither it is the testbed, where each seed draws the means of `arms` arms from N(0, 1).
    """
    if sum(kind is not None for kind in (arms, bernoulli, gaussian)) > 1:
        raise BellmarkError("Give only one of the settings arms, bernoulli and gaussian.")
    if bernoulli is not None:
        chances = [check_number("bernoulli", x, 0, 1) for x in _numbers("bernoulli", bernoulli)]
        payouts = [[(chance, 1.0), (1 - chance, 0.0)] for chance in chances]
    elif gaussian is not None:
        payouts = [[(1.0, check_number("gaussian", x))] for x in _numbers("gaussian", gaussian)]
    else:
        payouts = [[(1.0, 0.0)]] * check_count(
            "arms", TESTBED_ARMS if arms is None else arms, 1, 100_000
        )
    return from_function(
        lambda state, arm: [(chance, state, paid, True) for chance, paid in payouts[arm]],
        start=0,
        actions=range(len(payouts)),
        reward_noise=float(bernoulli is None) if noise is None else check_number("noise", noise, 0),
        reward_spread=float(bernoulli is None and gaussian is None),
        gamma=1,
        max_steps=1,
    )


def _numbers(name: str, given: Any) -> list[float]:
    try:
        listed = given.strip("[]() ").replace(",", " ").split() if isinstance(given, str) else given
        if numbers := np.array(listed, float).ravel().tolist():
            return numbers
    except (TypeError, ValueError, OverflowError):
        pass
    raise BellmarkError(f"{name} must list a mean for each arm, as in 0.4,0.6, not {given!r}.")


@world("Stake on an unfair coin to reach 100, with many ties")
def gambler(p: float = 0.4, target: int = 100) -> MDP:
    """Sutton and Barto's example 4.3. The state is the capital, and the action the stake."""
    p, target = check_number("p", p, 0, 1), check_count("target", target, 2, 5_000)

    def step(capital: int, stake: int) -> Outcomes:
        yield p, capital + stake, capital + stake == target
        yield 1 - p, capital - stake, 0

    return from_function(
        step,
        start=target // 2,
        states=range(target + 1),
        actions=lambda capital: range(1, min(capital, target - capital) + 1),
        goal=target,
        gamma=1,
    )


class Hand(NamedTuple):
    player: int
    dealer: int  # the card showing; 1 is an ace
    usable_ace: bool


@world("Hit or stick, against a dealer with an infinite deck")
def blackjack() -> MDP:
    """Sutton and Barto's example 5.1, except that a natural counts as any other 21."""

    def step(hand: Hand, action: str) -> Outcomes:
        if action == "stick":
            chances: dict[int, float] = defaultdict(float)
            for (total, _), chance in _drawn_to(17, *_with_card(0, False, hand.dealer)).items():
                chances[1 if total > 21 else int(np.sign(hand.player - total))] += chance
            yield from ((chance, hand, reward, True) for reward, chance in chances.items())
            return
        for card, chance in CARDS.items():
            total, usable = _with_card(hand.player, hand.usable_ace, card)
            yield (
                (chance, hand, -1, True)
                if total > 21
                else (chance, Hand(total, hand.dealer, usable), 0)
            )

    start = {
        Hand(total, card, usable): chance * CARDS[card]
        for (total, usable), chance in _drawn_to(12, 0, False).items()
        for card in CARDS
    }
    return from_function(step, start=start, actions=["stick", "hit"], gamma=1, max_steps=100)


def _with_card(total: int, usable_ace: bool, card: int) -> tuple[int, bool]:
    hard = total - 10 * usable_ace + card
    usable = (usable_ace or card == 1) and hard <= 11
    return hard + 10 * usable, usable


@functools.cache
def _drawn_to(least: int, total: int, usable_ace: bool) -> dict[tuple[int, bool], float]:
    """The chance of each hand after drawing until its total is at least `least`."""
    if total >= least:
        return {(total, usable_ace): 1.0}
    hands: dict[tuple[int, bool], float] = defaultdict(float)
    for card, chance in CARDS.items():
        for hand, then in _drawn_to(least, *_with_card(total, usable_ace, card)).items():
            hands[hand] += chance * then
    return hands
