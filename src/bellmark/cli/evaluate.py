"""`bellmark evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bellmark
from bellmark.cli import options
from bellmark.cli.output import backup_json, print_json, print_report, write_rows
from bellmark.core.errors import BellmarkError, check_count


@options.options_of(options.load_problem, "mdp")
@options.options_of(options.training, "training")
def evaluate(
    mdp: Any,
    *,
    policy: Annotated[
        str, Option(metavar="FILE", help="A table of the policy, or the word random or optimal.")
    ] = "random",
    criterion: options.Criterion = None,
    tolerance: options.Tolerance = 1e-6,
    states: options.States = None,
    step: options.Step = 0,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write each state's value and occupancy.")
    ] = None,
    learner: Annotated[
        str | None,
        Option(metavar="NAMES", help="Learn the values with this predictor, and show its error."),
    ] = None,
    training: Any,
    as_json: options.AsJson = False,
) -> None:
    """Find what a given policy is worth, exactly or by learning."""
    settings, keywords = training
    if learner is None and (settings or keywords):
        raise BellmarkError(f"{[*settings, *keywords][0]} is for learning. Add --learner td.")
    if learner is not None and (criterion or states or out or step):
        raise BellmarkError("--criterion, --state, --step and --out do not go with --learner.")
    options.check_out(out, mdp.name, policy)
    check_count("step", step, 0, (mdp.horizon or 1) - 1)
    followed = bellmark.solve(mdp, criterion=criterion) if policy == "optimal" else policy
    if learner is not None:
        predictors = bellmark.sweep_predictors(learner, **settings)
        _show_prediction(bellmark.predict(mdp, followed, predictors, **keywords), policy, as_json)
        return
    evaluation = bellmark.evaluate(mdp, followed, tolerance=tolerance, criterion=criterion)
    backups = backup_json(evaluation, states, step)
    write_rows(evaluation, out)
    if as_json:
        print_json(evaluation.to_dict() | backups)
        return
    from bellmark.views.backup import backup_report
    from bellmark.views.planning import evaluation_report

    print_report(
        evaluation_report(evaluation, policy, step),
        *(backup_report(evaluation, state, step) for state in states or []),
    )


def _show_prediction(prediction: Any, policy: str, as_json: bool) -> None:
    if as_json:
        print_json(prediction)
        return
    from bellmark.views.prediction import prediction_report

    print_report(prediction_report(prediction, policy))
