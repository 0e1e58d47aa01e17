"""Every case by name, and the sizes at which it runs."""

from timing import commands, files, judging, learners, planners, serving, showing

CASES = {
    name: case
    for module in (files, planners, learners, judging, showing, commands, serving)
    for name, case in module.CASES.items()
}


def plan(name):
    """Whether a small call comes first to load its code, and the multiples of the usual size."""
    group = name.partition("/")[0]
    if group == "first" or name == "lab/launch":
        return False, (1,)
    return group != "command", (1,) if group == "start" else (1, 10)
