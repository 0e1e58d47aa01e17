"""`bellmark audit`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import bellmark
from bellmark.cli import options
from bellmark.cli.output import exit_if_strict, print_json, print_report
from bellmark.cli.saving import Save, saver
from bellmark.core.typed import from_typed

if TYPE_CHECKING:
    from bellmark.model.mdp import MDP


@options.options_of(options.load_problem, "mdp")
@options.options_of(saver, "save")
def audit(
    mdp: "MDP",
    *,
    intended: Annotated[
        str | None, Option(metavar="PROBLEM", help="The same dynamics, with the reward you meant.")
    ] = None,
    intended_settings: Annotated[
        list[str] | None,
        Option("--intended-set", metavar="KEY=VALUE", help="A setting of the intended problem."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=V1,V2", help="Try the old policy with each value, or +20%; repeatable."
        ),
    ] = None,
    criterion: Annotated[
        str | None, Option(metavar="average", help="Under --vary, give the reward per step.")
    ] = None,
    scan: Annotated[
        list[str] | None,
        Option(metavar="KEY=LOW,HIGH", help="Find where a setting changes the best behaviour."),
    ] = None,
    radius: Annotated[
        float, Option(metavar="NUMBER", help="How far a row of probabilities may be off, in L1.")
    ] = 0.05,
    forbid: Annotated[
        list[str] | None,
        Option(metavar="ACTION[@STATE]", help="Show what forbidding an action costs; repeatable."),
    ] = None,
    save: Save,
    strict: options.Strict = False,
    as_json: options.AsJson = False,
) -> None:
    """Show what the reward really pays for, and how much rests on the numbers."""
    save.check(mdp)
    meant = options.pairs("--intended-set", intended_settings)

    def problem(**changes: object) -> object:
        """Given the model alone, the audit would load it once more, to see that it is unchanged."""
        return bellmark.load(mdp.name, **{**mdp.settings, **changes}) if changes else mdp

    result = bellmark.audit(
        problem,
        intended=intended,
        intended_settings={key: from_typed(text) for key, text in meant.items()} or None,
        vary=_lists("--vary", vary),
        criterion=criterion,
        scan=_lists("--scan", scan),
        radius=radius,
        forbid=forbid,
    )
    if as_json:
        print_json(result)
    else:
        from bellmark.views.audit import audit_report

        print_report(audit_report(result))
    save(result)
    exit_if_strict(strict, result.findings)


def _lists(option: str, assignments: list[str] | None) -> dict[str, list[object]]:
    return {
        key: [from_typed(part.strip()) for part in text.split(",")]
        for key, text in options.pairs(option, assignments).items()
    }
