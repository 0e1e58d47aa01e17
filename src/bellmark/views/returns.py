"""A return, term by term."""

from bellmark.learning.returns import Discounted
from bellmark.views.text import as_text, number, table


def terms_table(result: Discounted) -> str:
    terms = zip(result.rewards, result.weights, result.terms, strict=True)
    rows = [[str(time), *(number(x, 7) for x in term)] for time, term in enumerate(terms)]
    total = ["return", "", "", number(result.total, 7)]
    header = ["step", "reward", f"{result.gamma:g}^step", "term"]
    return as_text(table(header, [*rows, total], ">>>>"))
