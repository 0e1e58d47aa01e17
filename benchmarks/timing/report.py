"""The measured figures as Markdown."""

import platform
from importlib.metadata import version
from itertools import groupby

import psutil

from timing.job import installed

WORST = 8
NOTICEABLE = 0.05  # seconds; a faster case is on no list of the worst, unless a peer is near it
AIM = 0.5  # of a peer's time
HEADER = ["Case", "Usual size", "Time", "At 10×", "Growth", "Memory", "Ratio", "To"]


def machine():
    packages = filter(installed, ("bellmark", "numba", "polars", "quantecon", "stormpy"))
    return {
        "machine": f"{psutil.cpu_count()} {platform.machine()} cores, {platform.system()}",
        "versions": {"Python": platform.python_version()} | {p: version(p) for p in packages},
    }


def progress(case):
    """With CPU times too, which say more than the clock does on a busy machine."""
    parts = [f"{case['name']:32}"]
    for size in case["sizes"]:
        for who, spent in ("", size), ("against ", size.get("reference", {})):
            if "seconds" in spent:
                parts.append(f"{who}{_time(spent['seconds'])} [CPU {_time(spent['cpu_seconds'])}]")
        parts.append(f"{size['added_bytes'] / 1e6:,.0f} MB;")
    return " ".join([*parts, case["failure"] or ""])


def tables(record):
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    parts = [f"Seed {record['seed']}; {record['machine']}; {versions}."]
    for group, cases in groupby(record["cases"], lambda case: case["name"].partition("/")[0]):
        rows = [_row(case) for case in cases]
        kept = [at for at in range(len(HEADER)) if any(row[at] for row in rows)]
        parts.append(_table([[row[at] for at in kept] for row in [[group, *HEADER[1:]], *rows]]))
    return "\n\n".join([*parts, *_worst(record["cases"])])


def _row(case):
    name = case["name"].partition("/")[2]
    if case["failure"]:
        return [name, f"**Failed:** {case['failure'].replace('|', '/')}", *[""] * 6]
    usual, *larger = sizes = case["sizes"]
    return [
        name,
        usual["size"],
        _time(usual["seconds"]),
        _time(larger[0]["seconds"]) if larger else "",
        _figure(_growth(case)) if larger else "",
        f"{sizes[-1]['added_bytes'] / 1e6:,.0f} MB",
        ", ".join(_figure(_ratio(size)) for size in sizes),
        "; ".join(dict.fromkeys(_against(size) for size in sizes)),
    ]


def _worst(cases):
    done = [case for case in cases if not case["failure"]]
    largest = [(case, case["sizes"][-1]) for case in done]
    slow = [(case, size) for case, size in largest if size["seconds"] > NOTICEABLE]
    nearest = [(case, max(case["sizes"], key=_ratio)) for case in done]
    lists = {
        "Not twice as fast as a peer": [
            (_ratio(size), case, size)
            for case, size in nearest
            if size["reference"]["is_peer"] and _ratio(size) > AIM
        ],
        "Furthest above a floor": [
            (_ratio(size), case, size) for case, size in slow if not size["reference"]["is_peer"]
        ],
        "Fastest growth": [(_growth(case), case, size) for case, size in slow if case["sizes"][1:]],
    }
    for title, entries in lists.items():
        rows = [
            [case["name"], _figure(figure), size["size"], _time(size["seconds"]), _against(size)]
            for figure, case, size in sorted(entries, key=lambda entry: -entry[0])[:WORST]
        ]
        if rows:
            yield _table([[title, "Times", "Size", "Time", "Reference"], *rows])
    if failed := [case["name"] for case in cases if case["failure"]]:
        yield f"Failed: {', '.join(failed)}."


def _ratio(size):
    return size["seconds"] / size["reference"]["seconds"]


def _growth(case):
    usual, larger = case["sizes"]
    return larger["seconds"] / usual["seconds"]


def _against(size):
    reference = size["reference"]
    return f"**{reference['name']}**" if reference["is_peer"] else reference["name"]


def _table(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def _figure(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def _time(seconds):
    return f"{_figure(seconds)} s" if seconds >= 0.995 else f"{_figure(1000 * seconds)} ms"
