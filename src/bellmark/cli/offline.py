"""`bellmark offline`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bellmark
from bellmark.cli import options
from bellmark.cli.destinations import PROBLEM_SUFFIXES, output_file
from bellmark.cli.output import exit_if_strict, print_json, print_report, write_rows
from bellmark.cli.saving import Save, saver
from bellmark.core.errors import check_choice
from bellmark.core.progress import note
from bellmark.core.typed import from_typed


@options.options_of(saver, "save")
def offline(
    log: Annotated[
        str, Argument(metavar="LOG", help="A row for each step: .csv, .tsv, .parquet or .xlsx.")
    ],
    *,
    gamma: options.Gamma = None,
    policy: Annotated[
        str | None, Option(metavar="FILE", help="Judge this policy, or the word random.")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="safe (the default), pessimistic or plug-in.")
    ] = None,
    min_count: Annotated[int, Option(metavar="N", help="Rows that give a pair support.")] = 10,
    last_row: Annotated[
        str | None,
        Option(metavar="KIND", help="terminated or truncated, for last rows with no such flag."),
    ] = None,
    one_step: Annotated[bool, Option("--one-step", help="Each row is an episode.")] = False,
    history: Annotated[
        int, Option(metavar="K", help="Fold the last K states and actions into the state.")
    ] = 0,
    fold: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Fold in a column, step or previous_reward; repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Keep a column from the Markov test; repeatable."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="How to read the log, as columns.state=a,b."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Deals the episodes into halves.")] = 0,
    out: Annotated[Path | None, output_file("Write the policy: state, action, chance.")] = None,
    model: Annotated[
        Path | None, output_file("Write the fitted model, as a problem.", PROBLEM_SUFFIXES)
    ] = None,
    save: Save,
    strict: options.Strict = False,
    as_json: options.AsJson = False,
) -> None:
    """Learn a policy from logs, or judge one, and say whether they prove it better."""
    save.check()
    result = bellmark.offline(
        log,
        gamma=gamma,
        policy=policy,
        method=method,
        min_count=min_count,
        seed=seed,
        history=history,
        fold=fold or (),
        ignore=ignore or (),
        last_row=last_row,
        one_step=one_step,
        **_reading(options.pairs("--set", settings)),
    )
    if as_json:
        print_json(result)
    else:
        from bellmark.views.offline import offline_report

        print_report(offline_report(result))
    write_rows(result, out)
    if model is not None:
        result.model.save(model)
        note(f"Wrote the fitted model to {model}.")
    save(result)
    exit_if_strict(strict, result.findings)


def _reading(given: dict[str, str]) -> dict[str, Any]:
    """The keywords that say how to read the log."""
    reading: dict[str, Any] = {"columns": {}}
    for key, text in given.items():
        if key.startswith("columns."):
            is_list = isinstance(listed := from_typed(text), list)
            reading["columns"][key.removeprefix("columns.")] = listed if is_list else text
        else:
            check_choice("setting", key, ["columns.ROLE", "match_case", "sheet", "decimal"])
            reading[key] = from_typed(text) if key == "match_case" else text
    return reading
