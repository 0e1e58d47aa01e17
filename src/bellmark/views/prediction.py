"""The report of `predict`."""

from collections.abc import Sequence

import numpy as np
from rich.console import Group

from bellmark.experiments.predict import Prediction, PredictionArm
from bellmark.experiments.setup import Setup
from bellmark.views.curve import Series, chart, sparkline
from bellmark.views.problem import problem_line, start_phrase, start_value_text
from bellmark.views.stats import stat_column
from bellmark.views.text import Cell, counted, faint, heading, line, number, sections, table
from bellmark.views.training import arm_labels, training_lines

CURVE_COLUMNS = 10


def prediction_report(result: Prediction, policy: str = "given") -> Group:
    mdp = result.exact.mdp
    value = start_value_text(result.exact)
    exact = Group(
        line(f"Policy: {policy}"), heading(f"Its exact return {start_phrase(mdp)}: {value}")
    )
    curve = _chart(result.arms[0]) if len(result.arms) == 1 else None
    return sections(prediction_header(result), exact, errors_table(result), curve)


def prediction_header(result: Prediction) -> Group:
    mdp, setups = result.exact.mdp, [Setup.of(arm.plan) for arm in result.arms]
    training = training_lines(setups, len(result.arms[0].values), result.seed, mdp.defaults)
    return Group(problem_line(mdp, "gamma", "max_steps"), *training)


def errors_table(result: Prediction) -> Group:
    legend = faint(
        f"Error is the root mean square over the {counted(int(result.reached.sum()), 'state')} "
        "that the policy reaches, ± an approximate 95% interval over seeds. Its mean square is "
        "bias² + variance. Mean error is over the whole curve."
    )
    diverged = any(np.isinf(arm.errors).any() for arm in result.arms)
    advice = line("An infinite error means that the estimates diverged. Lower --alpha.")
    return Group(_errors(result.arms), legend, *[advice] * diverged)


def _errors(arms: Sequence[PredictionArm]) -> Group:
    titles, labels = arm_labels([Setup.of(arm.plan) for arm in arms])
    curves = [arm.errors.mean(axis=0) for arm in arms]
    worst = 2 * min(curve.max() for curve in curves)  # so that a diverging arm flattens no other
    columns: list[Sequence[Cell]] = [
        *zip(*labels, strict=True),
        stat_column([arm.error for arm in arms]),
        [number(arm.bias[-1] ** 2, 3) for arm in arms],
        [number(arm.variance[-1], 3) for arm in arms],
        [number(arm.mean_error.mean) for arm in arms],
        [
            line(sparkline(arm.checkpoints, curve, 0, worst, CURVE_COLUMNS), "cyan")
            for arm, curve in zip(arms, curves, strict=True)
        ],
    ]
    header = [*titles, "final error", "bias²", "variance", "mean error", "curve"]
    return Group(table(header, zip(*columns, strict=True), "<" * len(header)))


def _chart(arm: PredictionArm) -> Group:
    series = [
        Series("bias", "●", "cyan", arm.bias),
        Series("√variance", "○", "yellow", np.sqrt(arm.variance)),
    ]
    lines = chart(arm.checkpoints, series, arm.plan.budget.unit)
    return Group(heading("The two parts of the error while learning"), *lines)
