"""`bellmark list`."""

from typing import Annotated

from typer import Argument

import bellmark
from bellmark.cli import options
from bellmark.cli.output import print_json, print_report
from bellmark.core.errors import check_choice


def list_all(
    kind: Annotated[
        str | None, Argument(metavar="[KIND]", help="Only the worlds, learners or predictors.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the worlds and the learners, with their settings."""
    catalog = bellmark.catalog()
    if kind is not None:
        catalog = {kind: catalog[check_choice("kind", kind, catalog)]}
    if as_json:
        print_json(catalog)
        return
    from bellmark.views.catalog import catalog_report

    print_report(catalog_report(catalog))
