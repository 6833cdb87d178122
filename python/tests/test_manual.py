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


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/python-layouts.md"])
def test_a_pages_examples_run(page):
    examples = re.findall(r"^```python\n(.*?)^```", (CHECKOUT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert examples
    for example in examples:
        exec(example, {})  # noqa: S102


@pytest.mark.parametrize("name", ["matmul", "attention", "Packed", "Quantised"])
def test_a_docstrings_example_prints_what_it_says(name):
    example = doctest.DocTestParser().get_doctest(getattr(cute, name).__doc__, {"np": np, **vars(cute)}, name, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0 and outcome.failed == 0


def test_the_layout_apis_docstrings_print_what_they_say():
    modules = [importlib.import_module(each.name) for each in pkgutil.walk_packages(cute.__path__, "cute_layouts.")]
    runner = doctest.DocTestRunner()
    for module in modules:
        if module is not cute._native:
            for example in doctest.DocTestFinder().find(module, globs={"np": np, **vars(cute)}):
                runner.run(example)
    outcome = runner.summarize()
    assert outcome.attempted > 50 and outcome.failed == 0


def test_every_public_function_has_a_docstring():
    names = [each.name for each in pkgutil.walk_packages(cute.__path__, "cute_layouts.") if "._" not in each.name]
    modules = [cute, *map(importlib.import_module, names)]
    functions = [it for module in modules for name in module.__all__ if inspect.isfunction(it := getattr(module, name))]
    assert len(functions) > 100 and [function for function in functions if not function.__doc__] == []
