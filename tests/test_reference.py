"""The Python reference lists every public name, as it really is."""

import dataclasses
import inspect
import re
from pathlib import Path

import bellmark as bm

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text("utf-8")
PUBLIC = {name: getattr(bm, name) for name in bm.__all__}


def without_types(function):
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(parameters))


def test_each_function_is_listed_with_its_signature():
    listed = dict(re.findall(r"^- `bm\.(\w+)(.*)`", PAGE, re.MULTILINE))
    functions = {name: value for name, value in PUBLIC.items() if not inspect.isclass(value)}
    assert listed == {name: without_types(function) for name, function in functions.items()}


def test_each_result_is_listed_with_attributes_that_it_has():
    listed = dict(re.findall(r"^\| `(\w+)` \| (.*)", PAGE, re.MULTILINE))
    elsewhere = bm.Learner, bm.Exploration, bm.BellmarkError
    classes = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
    assert set(listed) == {name for name in classes if not issubclass(classes[name], elsewhere)}
    for name, row in listed.items():
        has = {*dir(classes[name]), *(field.name for field in dataclasses.fields(classes[name]))}
        assert set(re.findall(r"`(\w+)", row)) <= has, name
