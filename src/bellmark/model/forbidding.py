"""Taking an action away: a rule that no reward can outbid."""

import numpy as np

from bellmark.core.arrays import Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.altering import keeping
from bellmark.model.choose import state_mask
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals


def forbid(mdp: MDP, action: object, states: object = None) -> MDP:
    """The problem without `action` in `states`: a label, a list, a test of the label or a mask.

    With no `states`, the action goes wherever there is another one to take.
    """
    if not isinstance(mdp, MDP):
        raise BellmarkError(f"Forbidding needs a model with a table of transitions, not {mdp!r}.")
    number = mdp.actions.index(action)
    name, banned = mdp.actions.text(number), mdp.pair_action == number
    if states is None:
        banned = spared(mdp, banned)
    else:
        where = state_mask(mdp.states, "states", states)
        banned &= False if where is None else where[mdp.pair_state]
        for pair in np.flatnonzero(banned & ~spared(mdp, banned))[:1]:
            raise BellmarkError(
                f"Cannot forbid {mdp.describe_pair(pair)}: it is the only action there."
            )
    if not banned.any():
        place = "never a choice" if states is None else "not allowed in those states"
        raise BellmarkError(f"There is nothing to forbid: the action {name!r} is {place}.")
    return keeping(mdp, ~banned)


def spared(mdp: MDP, banned: Mask) -> Mask:
    """The `banned` pairs, less those of states that would be left with no action."""
    return banned & (state_totals(mdp, ~banned) > 0)[mdp.pair_state]
