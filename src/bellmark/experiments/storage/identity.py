"""What makes two runs the same, so that a directory is never shared by two experiments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bellmark.core.plain import plain
from bellmark.experiments.design import Design
from bellmark.experiments.fingerprints import learner_fingerprint, version_changes
from bellmark.experiments.setup import Setup


def experiment_entry(designs: Sequence[Design]) -> dict[str, Any]:
    """All that decides the results. A black box shows a change in what its random policy earns."""
    problems = [
        {
            "name": subject.name,
            "settings": subject.settings,
            "fingerprint": subject.fingerprint,
            "baseline": subject.baseline and f"{subject.baseline['return']:.7g}",
            "random_return": None if subject.optimum else f"{subject.random['return']:.7g}",
        }
        for subject in (design.subject for design in designs)
    ]
    arms = [
        {key: value for key, value in Setup.of(arm.plan).to_dict().items() if key != "defaults"}
        | {"checkpoints": arm.checkpoints, "until_optimal": bool(arm.stop_checks)}
        | {"code": learner_fingerprint(arm.plan)}
        for design in designs
        for arm in design.arms
    ]
    seeds = {"seeds": designs[0].seeds, "seed": designs[0].seed}
    return plain(seeds | {"problems": problems, "arms": arms})


def difference(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> str | None:
    """The first thing that tells two manifests' runs apart, in words."""
    there, here = stored["experiment"], wanted["experiment"]
    changes = version_changes(stored["versions"], wanted["versions"])
    made = "".join(f"it was begun with {name} {old}, not {new}" for name, old, new in changes[:1])
    if any(_differences(_unnamed(there), _unnamed(here), "")):
        return next(_differences(there, here, "")) + f" ({made})" * bool(made)
    return made if made and stored["result"] is None else None  # the rest might draw other numbers


def _unnamed(experiment: Mapping[str, Any]) -> dict[str, Any]:
    """A problem is known by its fingerprint, by whatever path or settings it was reached."""
    problems = [each | {"name": None, "settings": None} for each in experiment["problems"]]
    return {**experiment, "problems": problems}


def _differences(there: Any, here: Any, where: str) -> Iterator[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        for key in here | there:
            yield from _differences(there.get(key), here.get(key), f"{where}.{key}".lstrip("."))
    elif isinstance(there, list) and isinstance(here, list):
        if len(there) != len(here):
            yield f"the number of {where} is {len(there):,} there and {len(here):,} here"
        for at, pair in enumerate(zip(there, here, strict=False)):
            yield from _differences(*pair, f"{where}[{at}]")
    elif there != here and where.endswith((".fingerprint", ".random_return", ".code")):
        yield f"the {'code or data of a learner' if 'arms' in where else 'problem'} has changed"
    elif there != here:
        old, new = ("not given" if value is None else value for value in (there, here))
        yield f"{where} is {old} there and {new} here"
