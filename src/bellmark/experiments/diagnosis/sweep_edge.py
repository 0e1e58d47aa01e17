"""The one finding about a whole sweep: its best arm lies at the end of the values tried."""

from collections.abc import Iterator, Sequence
from numbers import Real

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.core.finding import Finding
from bellmark.experiments.comparison.difference import LEVEL, Difference
from bellmark.experiments.diagnosis.evidence import MATERIAL, finding, short
from bellmark.learning.learner import Learner

FEWEST_VALUES = 3  # of two values, the better is always at an end


def edges_of_sweep(
    learners: Sequence[Learner], returns: Sequence[Floats], best: int, scale: float, left: float
) -> Iterator[Finding]:
    """`left` is how far the best arm is from the optimum, or infinite if that is unknown."""
    winner, settings = learners[best], learners[best].settings()
    if left <= MATERIAL * scale:
        return
    others = [each.settings() if type(each) is type(winner) else {} for each in learners]
    for name, value in settings.items():
        line = {
            own[name]: arm
            for arm, own in enumerate(others)
            if isinstance(own.get(name), Real) and own | {name: value} == settings
        }
        values = sorted(line)
        if len(values) < FEWEST_VALUES or value not in (values[0], values[-1]):
            continue
        is_top = value == values[-1]
        values = values[::-1] if is_top else values
        step, whole = (
            Difference.of(returns[best][:, None], returns[line[other]][:, None])
            for other in (values[1], values[-1])
        )
        further = _further(winner, name, value, values[1])
        if further is not None and step.mean > MATERIAL * scale and whole.p_value < LEVEL:
            yield finding(
                "edge-of-sweep",
                min(step.mean, left),
                f"The best arm has the {'largest' if is_top else 'smallest'} {name} that was "
                f"tried, {value:g}, and beats {values[1]:g} by {short(step.mean)}. A better value "
                "may lie beyond it.",
                f"Extend the sweep, to {name}={further:g} for a start.",
                setting=name,
                value=value,
                tried=sorted(values),
            )


def _further(learner: Learner, name: str, value: float, neighbour: float) -> float | None:
    """A value past `value` that the learner takes, or None at the end of the setting's range."""
    step = value - neighbour
    for further in value + step, value + step / 2, value / 2, 1:
        if (further - value) * step > 0 and (further > 0 or min(value, neighbour) < 0):
            try:
                learner.from_settings(learner.settings() | {name: further})
            except BellmarkError:
                continue
            return further
    return None
