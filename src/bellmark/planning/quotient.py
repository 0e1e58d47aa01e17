"""Merging each set of states that a policy can circle in, so that circling becomes stopping."""

from dataclasses import dataclass

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.model.rows import Rows
from bellmark.model.structure import search_back, toward


@dataclass(frozen=True)
class Quotient:
    """A model in which each end component is one state, with its ways out and a pair to stop."""

    original: Rows
    inside: Mask  # (original pairs,) those that circle
    block: Indices  # (S + 1,) each original state's merged state
    rows: Rows
    source: Indices  # (pairs,) the original pair, or -1 for stopping

    @classmethod
    def of(
        cls, original: Rows, component: Indices, inside: Mask, stop_reward: Floats
    ) -> "Quotient":
        n_stops, alone = len(stop_reward), np.append(component < 0, True)
        block = np.where(alone, n_stops + np.cumsum(alone) - 1, np.append(component, 0))
        with_stops = Rows.packed(
            original.first_pair,
            np.append(original.first_outcome, len(original.successor) + 1 + np.arange(n_stops)),
            np.append(block.astype(np.uint32)[original.successor], np.full(n_stops, block[-1])),
            np.append(original.probability, np.ones(n_stops)),
            np.append(original.reward, stop_reward),
        )
        owner = np.append(original.per_pair(block), np.arange(n_stops))
        pairs = np.flatnonzero(np.append(~inside, np.ones(n_stops, bool)))
        pairs = pairs[np.argsort(owner[pairs], kind="stable")]  # stopping is last, so it loses ties
        rows = with_stops.gathered(pairs, np.searchsorted(owner[pairs], np.arange(block[-1] + 1)))
        return cls(original, inside, block, rows, np.where(pairs < len(inside), pairs, -1))

    def lift(self, choice: Indices, circling: Indices | None = None) -> Indices:
        """The original pairs for a policy: walk to the chosen way out, or else keep circling."""
        original, loops = self.original, self.original.keeping(self.inside)
        taken = self.source[choice[self.rows.live]]
        ways_out = taken[taken >= 0]
        leaving = np.zeros(original.n_states + 1, bool)
        owners = np.searchsorted(original.first_pair, ways_out, "right") - 1
        leaving[owners] = True
        depth = search_back(loops, leaving)[1]
        lifted = np.zeros(original.n_states, np.uint32)
        lifted[loops.live] = np.flatnonzero(self.inside)[toward(loops, depth)[loops.live]]
        if circling is not None:
            lifted = np.where(depth[:-1] < 0, circling, lifted)
        lifted[owners] = ways_out
        return lifted
