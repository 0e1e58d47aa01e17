"""The report of `offline`."""

from collections.abc import Iterator, Sequence

from rich.console import Group
from rich.text import Text

from bellmark.core.statistics import Stat
from bellmark.hindsight.estimate import FEWEST_EPISODES
from bellmark.hindsight.result import OfflineResult
from bellmark.sources.log import Log
from bellmark.views.findings import findings_report
from bellmark.views.text import (
    counted,
    faint,
    heading,
    line,
    number,
    percent,
    sections,
    table,
)

ESTIMATORS = {
    "doubly_robust": "doubly robust",
    "model": "model-based",
    "weighted_importance_sampling": "importance sampling",
}
WITHHELD = {
    "no-support": "The log does not show enough of what this policy does to estimate its return.",
    "thin-support": "Most of this policy's steps are on pairs that the judging episodes lack.",
    "never-finishes": "As far as the log shows, this policy may never finish, so at gamma 1 its "
    "return cannot be estimated.",
    "not-markov": "The state is not Markov, which every estimate that this log allows relies on.",
    "chosen-on-log": "This policy is the best in this log's own model, which flatters it. Judge it "
    "on episodes that had no part in choosing it.",
    "too-few-episodes": f"An interval needs {FEWEST_EPISODES} episodes that did not choose the "
    "policy. One long run can be cut into many truncated episodes.",
}
CAVEAT = (
    "Logs cannot reveal unrecorded reasons behind the logged actions. If such a reason also bears "
    "on the outcome, every figure here can be wrong."
)
MOST_NAMED = 8
MOST_GROWTH = 1000  # times the log, beyond which a forecast of the data needed means little


def offline_report(result: OfflineResult) -> Group:
    return sections(
        setup_lines(result),
        Group(heading(verdict_text(result)), *map(line, filter(None, [outlook_text(result)]))),
        returns_table(result),
        departures_table(result),
        coverage_lines(result),
        markov_lines(result),
        findings_report(result.findings),
        Group(*map(faint, (*result.notes, CAVEAT))),
    )


def setup_lines(result: OfflineResult) -> Group:
    log, judging = result.log, result.judging_episodes
    size = [(log.n_episodes, "episode"), (log.n_rows, "step"), (result.coverage.states, "state")]
    parts = [counted(*each) for each in (*size, (len(log.actions), "action"))]
    default = ", a default" * ("gamma" in result.defaults)
    discount = [line(f"Returns are discounted by gamma={result.fit.gamma:g}{default}.")]
    if log.n_rows == log.n_episodes and not log.cut_off.any():
        parts[:2], discount = [counted(log.n_episodes, "one-step episode")], []
    source = "given" if result.method is None else result.method
    if judging < log.n_episodes:
        source += f", learned on {counted(log.n_episodes - judging, 'episode')}"
    other = "the other " if judging < log.n_episodes else "all "
    return Group(
        Text.assemble(heading(log.name), line(f": {', '.join(parts)}")),
        *_columns_lines(log),
        line(f"Policy: {source}, judged on {other}{judging:,}"),
        *discount,
    )


def _columns_lines(log: Log) -> Iterator[Text]:
    """How the table was read, where its own names do not make that plain."""
    renamed = [
        f"{role}={_some(names, ',')}"
        for role, names in log.columns.items()
        if role not in ("unused", "next_state") and names != [role]
    ]
    if renamed:
        yield line(f"Columns: {', '.join(renamed)}")
    if not log.columns["unused"]:
        return
    yield line(f"Columns with no role: {_some(log.columns['unused'])}")
    if not {"episode", "state"} & {*log.columns}:
        yield heading(
            "No column is the episode or the state, so each action is judged by its own row's "
            "reward alone. If it has later effects, name them: --set columns.episode=NAME "
            "--set columns.state=NAME."
        )


def _some(names: Sequence[str], separator: str = ", ") -> str:
    return separator.join([*names[:MOST_NAMED], *["..."] * (len(names) > MOST_NAMED)])


def verdict_text(result: OfflineResult) -> str:
    if result.withheld:
        return f"Inconclusive. {WITHHELD[result.withheld]}"
    if result.verdict == "inconclusive":
        return "Inconclusive: the log cannot tell this policy from the logged behaviour."
    margin = abs(result.gain.mean)
    more = "more" if result.verdict == "better" else "less"
    return (
        f"{result.verdict.capitalize()}: the policy earns about {number(margin, 3)} {more} than "
        "the logged behaviour."
    )


def outlook_text(result: OfflineResult) -> str | None:
    """For an inconclusive interval, how much more data would decide."""
    needed, episodes = result.episodes_needed, result.log.n_episodes
    if needed is None:
        return None
    if not result.changed_states:
        why = ": in no state does the log support a change" * (result.method is not None)
        return f"It is the logged behaviour{why}."
    if needed > MOST_GROWTH * episodes:
        return f"So small a difference would take over {MOST_GROWTH:,} times as many episodes."
    return (
        f"If the gain is really {number(result.gain.mean, 2)}, about {needed:,.0f} episodes "
        f"({number(needed / episodes, 2)} times as many) would decide."
    )


def returns_table(result: OfflineResult) -> Group:
    def row(name: str, stat: Stat, remark: str = "") -> tuple[str, str, str, Text]:
        span = "" if stat.low is None else f"[{number(stat.low)}, {number(stat.high)}]"
        return name, number(stat.mean), span, faint(remark)

    rows = [
        row("Logged behaviour", result.logged_return),
        row("Policy", result.policy_return),
        row("Gain", result.gain),
    ]
    if result.estimators:
        rows.append(("The policy, by estimator", "", "", faint("")))
    for name, stat in result.estimators.items():
        remarks = ["disagrees"] * (name in result.disagreeing)
        if name == "weighted_importance_sampling":
            remarks.append(f"effective size {result.effective_sample_size:,.0f}")
            remarks += ["too few"] * (stat.low is None)
        rows.append(row(f"  {ESTIMATORS[name]}", stat, ", ".join(remarks)))
    if result.method is not None:
        rows.append(("Fitted model's optimum", number(result.plug_in_return), "", faint("a claim")))
    return Group(table(["", "return", "95% interval", ""], rows, "<><<"))


def departures_table(result: OfflineResult) -> Group | None:
    changed, shown = result.changed_states, result.departures
    if not changed:
        return None
    rows = [[*each[:2], *map(percent, each[2:])] for each in shown]
    header = ["state", "action", "its chance", "as logged", "share of steps"]
    return Group(
        line(
            f"The policy departs from the logged behaviour in {changed:,} of "
            f"{counted(result.coverage.states, 'state')}"
            f"{', most of all' * (0 < len(shown) < changed)}{':' if shown else '.'}"
        ),
        *[table(header, rows, "<<>>>")] * bool(rows),
    )


def coverage_lines(result: OfflineResult) -> Group:
    covered = result.coverage
    return Group(
        Text.assemble(
            heading("Coverage. "),
            f"{covered.supported_pairs:,} of the {counted(covered.pairs, 'logged pair')} have "
            f"support ({covered.min_count:,} or more rows), and {percent(covered.thin)} of the "
            "policy's occupancy is outside them.",
        )
    )


def markov_lines(result: OfflineResult) -> Group:
    test = result.markov
    if test.p_value is None:
        outcome = "Too few rows can be compared to test it."
    else:
        found = "Rejected" if test.verdict == "rejected" else "Not rejected, which is not proof"
        outcome = f"{found} (p = {test.p_value:.2g}). Tried: {_some(test.tried)}."
    return Group(Text.assemble(heading("Is the state Markov? "), line(outcome), overflow="fold"))
