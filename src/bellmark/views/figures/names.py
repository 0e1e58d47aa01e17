"""The figures that a result can have, as far as that is known before there is a result."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bellmark.core.errors import BellmarkError, check_count, suggestion
from bellmark.core.typed import from_typed
from bellmark.model.mdp import MDP
from bellmark.views.figures.plane import plane
from bellmark.views.graph import MOST_STATES

MOST_ON_A_SHEET = 24
OVER_FIELDS = ("values", "policy")
OF_A_PREDICTION = ("curves", "values")
OF_A_LOG = ("returns", "coverage")


class Wish(NamedTuple):
    """A figure that was asked for."""

    name: str
    fields: Sequence[str]  # the two to draw over
    held: dict[str, object]  # the values of others

    @classmethod
    def typed(cls, text: str) -> "Wish":
        """As in `policy` or `policy:dealer,player,usable_ace=true`."""
        name, _, rest = str(text).partition(":")
        words = [[side.strip() for side in word.split("=", 1)] for word in rest.split(",") if word]
        fields = [word[0] for word in words if len(word) == 1]
        return cls(name, fields, {word[0]: word[1] for word in words if len(word) == 2})

    def check(self, names: Sequence[str]) -> None:
        if not names:
            raise BellmarkError("This result has nothing to draw.")
        if self.name not in names:
            raise BellmarkError(
                f"There is no figure {self.name!r} here. {suggestion(self.name, names)}"
            )
        if (self.fields or self.held) and self.name not in OVER_FIELDS:
            raise BellmarkError(f"The figure {self.name!r} takes no fields. Give its name alone.")

    def at_step(self, mdp: MDP, step: int) -> tuple["Wish", int]:
        """Under a horizon, `step` is no field: it chooses the values and the policy to draw."""
        if not mdp.horizon:
            return self, step
        held = dict(self.held)
        wanted = from_typed(str(held.pop("step", step)))
        return self._replace(held=held), check_count("step", wanted, 0, mdp.horizon - 1)


def check_room(texts: Sequence[str]) -> None:
    if len(texts) > MOST_ON_A_SHEET:
        raise BellmarkError(
            f"A sheet holds {MOST_ON_A_SHEET} figures, not {len(texts):,}. Write several files."
        )


def check_wishes(texts: Sequence[str], names: Sequence[str], problem: object = None) -> None:
    """Refuse a figure that is not among the `names`, or whose fields the problem lacks."""
    check_room(texts)
    for wish in map(Wish.typed, texts):
        rest = (
            wish.at_step(problem, 0)[0] if isinstance(problem, MDP) and "steps" in names else wish
        )
        rest.check(names)
        if isinstance(problem, MDP) and (rest.fields or rest.held):
            plane(problem, rest.fields, rest.held)


def of_a_valuation(mdp: MDP, *, evaluated: bool) -> list[str]:
    return _where(
        values=True,
        policy=len(mdp.states.columns) > 1 or mdp.n_actions > 1,
        q=True,
        visits=evaluated,
        steps=bool(mdp.horizon),
        graph=mdp.n_states <= MOST_STATES,
    )


def of_a_run(problems: Sequence[object], learners: int) -> list[str]:
    if len(problems) > 1:
        return ["sweep", "optimal", "scores", "profiles", *map(of_problem, range(len(problems)))]
    exact, alone = isinstance(problems[0], MDP), learners == 1
    return _where(
        curves=True,
        training=not alone,
        sweep=not alone,
        optimal=exact and not alone,
        spread=True,
        regret=exact,
        policy=alone,
        loss=exact and alone,
        visits=alone,
        q=alone,
    )


def of_an_audit(scanned: Iterable[str], *, varied: bool) -> list[str]:
    return ["gamma", *scanned, *_where(variations=varied)]


def of_problem(number: int) -> str:
    return f"curves-{number}"


def _where(**conditions: bool) -> list[str]:
    return [name for name, holds in conditions.items() if holds]
