"""What a reader should know of how a log was used. None of it is a finding."""

from collections.abc import Iterator

import numpy as np

from bellmark.hindsight.evidence import Evidence


def notes(evidence: Evidence) -> Iterator[str]:
    log, split = evidence.log, evidence.trial.split
    if cut_off := int(log.cut_off.sum()):
        yield (
            f"Episodes cut off: {cut_off:,}. Both returns go on past a cut-off, by what other "
            "episodes show of the state reached."
        )
    yield from log.notes
    if log.probability is None:
        yield "The log has no probabilities, so they are estimated from its frequencies."
    if unknown := np.count_nonzero(split.whole.entered & ~split.whole.known):
        yield (
            f"States that the log enters but shows no way on from: {unknown:,}. The fitted model "
            f"ends there, and pays the value of an average step, {split.whole.typical_value:.4g}."
        )
    if evidence.given is None:
        return
    if silent := np.count_nonzero(evidence.given.silent & (log.per_state(split.logged) > 0)):
        yield f"Logged states that the policy leaves out keep their behaviour: {silent:,}."
    if evidence.trial.held_out:
        yield "Half of this log gives this very policy, so only the other half judges it."
    else:
        yield "If these episodes had a part in choosing the policy, they flatter it."
