"""The Python in the README, the manual and the docstrings."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest

import cute_layouts as cute

CHECKOUT = Path(__file__).parents[2]
NATIVE = ["matmul", "attention", "Packed", "Quantised"]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/python-layouts.md"])
def test_a_pages_examples_run(page):
    examples = re.findall(r"^```python\n(.*?)^```", (CHECKOUT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert examples
    for example in examples:
        exec(example, {})  # noqa: S102


@pytest.mark.parametrize("name", NATIVE)
def test_a_docstrings_example_prints_what_it_says(name):
    example = doctest.DocTestParser().get_doctest(getattr(cute, name).__doc__, {"np": np, **vars(cute)}, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0 and outcome.failed == 0


def layout_examples():
    """The examples in the package's Python files. Each runs as after `from cute_layouts import *`."""
    names = [each.name for each in pkgutil.walk_packages(cute.__path__, "cute_layouts.")]
    modules = [cute, *(importlib.import_module(name) for name in names if name != cute._native.__name__)]
    found = [doctest.DocTestFinder().find(module, globs={"np": np, **vars(cute)}) for module in modules]
    return [docstring for docstrings in found for docstring in docstrings if docstring.examples]


def test_the_layout_apis_docstrings_print_what_they_say():
    runner = doctest.DocTestRunner()
    for example in layout_examples():
        runner.run(example)
    outcome = runner.summarize()
    assert outcome.attempted > 400 and outcome.failed == 0


def test_every_public_function_and_class_has_an_example_that_is_run():
    names = [each.name for each in pkgutil.walk_packages(cute.__path__, "cute_layouts.") if "._" not in each.name]
    modules = [cute, *map(importlib.import_module, names)]
    public = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    documented = {name: it.__doc__ for name, it in public.items() if inspect.isroutine(it) or inspect.isclass(it)}
    run = {example.docstring for example in layout_examples()} | {getattr(cute, name).__doc__ for name in NATIVE}
    assert len(documented) > 250 and [name for name, docstring in documented.items() if docstring not in run] == []
