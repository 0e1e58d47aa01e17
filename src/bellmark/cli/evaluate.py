"""`bellmark evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import bellmark
from bellmark.cli import options
from bellmark.cli.destinations import output_file
from bellmark.cli.output import backup_json, print_json, print_report, write_rows
from bellmark.cli.saving import Save, saver
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note

if TYPE_CHECKING:
    import polars as pl

    from bellmark.experiments.predict import Prediction
    from bellmark.model.mdp import MDP


@options.options_of(options.load_problem, "mdp")
@options.options_of(options.training, "training")
@options.options_of(saver, "save")
def evaluate(
    mdp: "MDP",
    *,
    policy: Annotated[
        str, Option(metavar="FILE", help="A table of the policy, or the word random or optimal.")
    ] = "random",
    criterion: options.Criterion = None,
    tolerance: options.Tolerance = 1e-6,
    robust: options.Robust = None,
    states: options.States = None,
    step: options.Step = 0,
    out: Annotated[Path | None, output_file("Write each state's value and occupancy.")] = None,
    log: Annotated[Path | None, output_file("Write a log of --episodes sampled episodes.")] = None,
    learner: Annotated[
        str | None,
        Option(metavar="NAMES", help="Learn the values with this predictor, and show its error."),
    ] = None,
    training: options.Training,
    save: Save,
    as_json: options.AsJson = False,
) -> None:
    """Find what a given policy is worth, exactly or by learning."""
    settings, keywords = training
    sampling = {key: keywords.pop(key) for key in ("episodes", "seed") if log and key in keywords}
    if learner is None and (settings or keywords):
        raise BellmarkError(f"{[*settings, *keywords][0]} is for learning. Add --learner td.")
    if learner is not None and (criterion or robust is not None or states or out or step or log):
        raise BellmarkError(
            "--criterion, --robust, --state, --step, --out and --log do not go with --learner."
        )
    save.check(mdp)
    options.check_shown(mdp, states, step)
    followed = bellmark.solve(mdp, criterion=criterion) if policy == "optimal" else policy
    if learner is not None:
        predictors = bellmark.sweep_predictors(learner, **settings)
        prediction = bellmark.predict(mdp, followed, predictors, **keywords)
        _show_prediction(prediction, policy, as_json)
        save(prediction)
        return
    evaluation = bellmark.evaluate(
        mdp, followed, tolerance=tolerance, criterion=criterion, robust=robust
    )
    if as_json:
        print_json(evaluation.to_dict() | backup_json(evaluation, states, step))
    else:
        from bellmark.views.backup import backup_report
        from bellmark.views.planning import evaluation_report

        print_report(
            evaluation_report(evaluation, policy, step),
            *(backup_report(evaluation, state, step) for state in states or []),
        )
    write_rows(evaluation, out)
    if log is not None:
        _write_log(bellmark.simulate(mdp, evaluation, **sampling), log)
    save(evaluation)


def _write_log(rows: "pl.DataFrame", path: Path) -> None:
    from bellmark.sources.table_writer import write_table

    write_table(rows, path)
    note(f"Wrote {rows['episode'][-1] + 1:,} episodes, in {len(rows):,} rows, to {path}.")


def _show_prediction(prediction: "Prediction", policy: str, as_json: bool) -> None:
    if as_json:
        print_json(prediction)
        return
    from bellmark.views.prediction import prediction_report

    print_report(prediction_report(prediction, policy))
