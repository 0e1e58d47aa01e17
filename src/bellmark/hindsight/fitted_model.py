"""A log's frequencies as an ordinary problem, for the user to solve, save or learn on."""

from typing import Any

import numpy as np
import polars as pl

from bellmark.hindsight.fit import Fit
from bellmark.model.build import Transitions, build_mdp
from bellmark.model.mdp import MDP


def fitted_mdp(fit: Fit) -> MDP:
    """The fit with the log's own labels. An action never logged in a state is forbidden there."""
    log = fit.log
    rows = pl.DataFrame(
        {
            "state": log.state,
            "action": log.action,
            "next_state": np.where(log.next_state < 0, log.state, log.next_state),
            "probability": fit.share,
            "reward": fit.share * log.reward,
            "terminated": log.terminated,
        }
    ).filter(fit.known[log.state])
    outcomes = (
        rows.group_by("state", "action", "next_state", "terminated", maintain_order=True)
        .sum()
        .with_columns(pl.col("reward") / pl.col("probability"))
    )
    unknown = np.flatnonzero(fit.entered & ~fit.known)
    exits: dict[str, Any] = {
        "state": unknown,
        "action": np.bincount(log.action).argmax(),
        "next_state": unknown,
    }
    exits |= {"probability": 1.0, "reward": fit.typical_value, "terminated": True}
    columns: dict[str, Any] = {
        name: np.append(outcomes[name].to_numpy(), np.broadcast_to(value, len(unknown)))
        for name, value in exits.items()
    }
    return build_mdp(
        Transitions.from_rows(**columns),
        log.states,
        log.actions,
        start=fit.start.copy(),
        terminal=~fit.entered & ~fit.known,
        gamma=fit.gamma,
        name=f"model of {log.name}",
    )
