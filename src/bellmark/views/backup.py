"""One state's row of Q, with the arithmetic that gives it."""

from collections.abc import Iterator

from rich.console import Group

from bellmark.planning.solution import ActionBackup, Term, Valuation
from bellmark.views.text import Cell, faint, heading, line, number, table

MOST_TERMS = 12  # of one action


def backup_report(valuation: Valuation, state: str, step: int = 0) -> Group:
    mdp, backups = valuation.mdp, valuation.backup(state, step)
    index = mdp.states.index(state)
    title = f"State {mdp.states.text(index)}{f' at step {step}' if mdp.horizon else ''}"
    if not backups:
        return Group(heading(f"{title} is terminal, so its value is 0."))
    value = (valuation.values[step] if mdp.horizon else valuation.values)[index]
    if valuation.bias is None:
        gamma, rule = mdp.gamma, f"chance × (reward + {'γ × ' * (mdp.gamma < 1)}next value)"
        title += f": value {_exact(value)}"
    else:
        gamma, rule = 1.0, "chance × (reward + next bias) - gain"
        title += f": gain {_exact(value)}, bias (relative value) {_exact(valuation.bias[index])}"
    best = max(backup.total for backup in backups)
    tied = best - 2 * valuation.error_bound - 1e-14 * abs(best)
    rows = [row for backup in backups for row in _rows(backup, gamma, backup.total >= tied)]
    return Group(heading(title), table(["action", "Q", "", rule, "next state"], rows, "<><<<"))


def _rows(backup: ActionBackup, gamma: float, best: bool) -> Iterator[list[Cell]]:
    style = "bold green" if best else ""
    first: list[Cell] = [
        line(backup.action + " (best)" * best, style),
        line(_exact(backup.total), style),
        "=",
    ]
    for term in backup.terms[:MOST_TERMS]:
        landing = term.next_state + " (ends)" * term.terminated
        yield [*first, _arithmetic(term, gamma), faint(landing)]
        first = ["", "", "+"]
    if rest := backup.terms[MOST_TERMS:]:
        total = sum(term.probability * (term.reward + gamma * term.value) for term in rest)
        yield [*first, _exact(total), faint(f"{len(rest):,} more")]


def _arithmetic(term: Term, gamma: float) -> str:
    discount = "" if gamma == 1 else f"{gamma:.12g} × "
    value = f"({_exact(term.value)})" if term.value < 0 else _exact(term.value)
    ahead = "" if term.terminated else f" + {discount}{value}"
    return f"{number(term.probability, 6)} × ({_exact(term.reward)}{ahead})"


def _exact(value: float) -> str:
    return number(round(value, 6) if abs(value) >= 0.01 else value, 7)
