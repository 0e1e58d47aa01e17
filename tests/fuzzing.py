"""Hypothesis's settings: short and seeded, unless BELLMARK_FUZZ asks for so many new examples."""

import os

from hypothesis import HealthCheck, settings

LONG_SEARCH = int(os.environ.get("BELLMARK_FUZZ", "0"))


def trying(examples):
    return settings(
        max_examples=LONG_SEARCH or examples,
        derandomize=not LONG_SEARCH,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
    )
