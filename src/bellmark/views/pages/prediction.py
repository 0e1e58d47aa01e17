"""The figures and the page of `predict`."""

import numpy as np

from bellmark.experiments.predict import Prediction
from bellmark.experiments.setup import Setup, arm_names
from bellmark.views.figures.base import COLOURS, Chart
from bellmark.views.figures.curves import curves
from bellmark.views.pages import valuation
from bellmark.views.pages.page import Page
from bellmark.views.prediction import errors_table, prediction_header
from bellmark.views.text import number


def charts(result: Prediction) -> dict[str, Chart]:
    named = list(zip(_names(result), result.arms, strict=True))[: len(COLOURS)]
    errors = [(name, arm.checkpoints, arm.errors) for name, arm in named]
    words = "Error while learning", result.arms[0].plan.budget.unit, "root mean squared error"
    cut = f" These are the first {len(named)} arms." * (len(named) < len(result.arms))
    return {
        "curves": Chart(
            lambda ax: curves(ax, errors, {}, *words, single_runs=len(errors) == 1),
            "The error over the states that the policy reaches. A band holds the middle 80% of "
            f"the seeds.{cut}",
        ),
        "values": valuation.charts(result.exact)["values"],
    }


def page(result: Prediction) -> Page:
    best = int(np.argmin([arm.error.mean for arm in result.arms]))
    error = number(result.arms[best].error.mean, 3)
    least = ", the lowest" * (len(result.arms) > 1)
    return Page(
        title=f"Predicting values on {result.exact.mdp.name}",
        verdict=f"{_names(result)[best]} ends with a mean error of {error}{least}.",
        setup=prediction_header(result),
        sections={"Errors": errors_table(result)},
    )


def _names(result: Prediction) -> list[str]:
    return arm_names([Setup.of(arm.plan) for arm in result.arms])
