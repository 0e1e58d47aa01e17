"""By how much a fitted model overrates the policy that is best in it."""

import math
from typing import NamedTuple

from bellmark.core.errors import BellmarkError
from bellmark.hindsight.estimate import FEWEST_EPISODES
from bellmark.hindsight.improve import plug_in
from bellmark.hindsight.judge import Split, Trial

# The claim and its check each have about one standard error, and this is 2.5 of the difference's.
SIGNIFICANT = 2.5 * math.sqrt(2)


class Flattery(NamedTuple):
    claimed: float  # by the model of one half, for its own best policy
    held_out: float  # for that policy, by the model of the other half


def plug_in_return(split: Split) -> float:
    """The optimum of the whole log's model; inf where it has a loop that pays for ever."""
    try:
        return plug_in(split.whole, split.logged)[1]
    except BellmarkError:
        return math.inf


def flattery(split: Split) -> Flattery | None:
    """None unless the claim is further above its check than chance explains."""
    if split.held.sum() < FEWEST_EPISODES:
        return None
    try:
        policy, claimed = plug_in(split.training, split.logged)
    except BellmarkError:
        return None
    check = Trial(split, policy, held_out=True).assessment.model
    is_clear = claimed - check.mean > SIGNIFICANT * check.error + 100 * split.whole.tolerance
    return Flattery(claimed, check.mean) if is_clear else None
