"""The findings of `offline`. A check is a function from evidence to a finding, or None."""

import math
import shlex

from bellmark.core.finding import Finding
from bellmark.hindsight.evidence import Evidence
from bellmark.hindsight.markov import PREVIOUS_ACTION, PREVIOUS_STATE, Clue

MOST_THIN = 0.1  # share of a policy's occupancy on pairs without support
MOST_UNLOGGED = 0.01
MOST_NAMED = 4


def diagnose(evidence: Evidence) -> tuple[Finding, ...]:
    return tuple(found for check in CHECKS if (found := check(evidence)))


def low_coverage(evidence: Evidence) -> Finding | None:
    coverage, example = evidence.coverage, evidence.given and evidence.given.example
    if coverage.unlogged > MOST_UNLOGGED and example:
        message = (
            f"{coverage.unlogged:.0%} of the policy's occupancy is on what the log never shows, "
            f"such as {example}. No estimate can say what that earns."
        )
        remedy = "Log some episodes that take those actions, or keep the policy to logged ones."
    elif coverage.unlogged > MOST_UNLOGGED:
        message = (
            f"{coverage.unlogged:.0%} of the policy's occupancy is on actions that the log never "
            "shows in their states, or in states where episodes were cut off and none went on."
        )
        remedy = "Log longer episodes or more of them, with the actions that the policy takes."
    elif coverage.thin > MOST_THIN:
        message = (
            f"{coverage.thin:.0%} of the policy's occupancy is on pairs logged fewer than "
            f"{coverage.min_count} times, and {coverage.outside:.0%} on pairs that the judging "
            "episodes never show."
        )
        remedy = "Log more episodes, or merge states or actions that differ little."
    else:
        return None
    return Finding(code="low-coverage", message=message, evidence=coverage.to_dict(), remedy=remedy)


def not_markov(evidence: Evidence) -> Finding | None:
    test, history = evidence.markov, evidence.log.history
    if test.verdict != "rejected":
        return None
    strongest = list({clue.name: None for clue in test.clues})[:MOST_NAMED]
    clues = [next(clue for clue in test.clues if clue.name == name) for name in strongest]
    helps = "; ".join(
        f"{_subject(clue)} helps predict the {clue.predicts.replace('_', ' ')}" for clue in clues
    )
    best = next((clue for clue in clues if clue.is_column), clues[0])
    name = shlex.quote(best.name)
    if best.is_column:
        remedy = (
            f"Fold it into the state with --fold {name}. If it is only known after the action, "
            f"leave it out with --ignore {name}."
        )
    elif best.name in (PREVIOUS_STATE, PREVIOUS_ACTION):
        remedy = f"Log what the state leaves out, or fold in the past with --history {history + 1}."
    else:
        remedy = f"Log what the state leaves out, or fold this in with --fold {name}."
    chance = "" if test.is_decisive else " One Markov log in 20 shows as much by chance."
    return Finding(
        code="not-markov",
        message=f"Given the state and action, {helps} (p = {test.p_value:.2g}).{chance}",
        evidence=test.to_dict(),
        remedy=remedy,
    )


def over_optimistic(evidence: Evidence) -> Finding | None:
    if evidence.given and evidence.objection != "chosen-on-log":
        return None
    plug_in_return, flattery = evidence.plug_in_return, evidence.flattery
    figures = {"plug_in_return": plug_in_return}
    if plug_in_return == math.inf:
        message = "The fitted model has a loop that pays for ever, so it claims an infinite return."
    elif flattery is not None:
        excess = flattery.claimed - flattery.held_out
        figures |= flattery._asdict() | {"excess": excess}
        message = (
            f"The fitted model claims {plug_in_return:.4g} for its own best policy. Fitted on half "
            f"of the episodes, it claims {flattery.claimed:.4g} for a policy that the other half "
            f"puts at {flattery.held_out:.4g}, so it flatters itself by about {excess:.2g}."
        )
    else:
        return None
    remedy = "Quote the policy's interval, and never what solving the fitted model gives."
    return Finding(code="over-optimistic", message=message, evidence=figures, remedy=remedy)


def _subject(clue: Clue) -> str:
    if clue.is_column:
        return f"the column {clue.name!r}"
    return "elapsed time" if clue.name == "step" else f"the {clue.name.replace('_', ' ')}"


# In the order of the report.
CHECKS = (low_coverage, not_markov, over_optimistic)
