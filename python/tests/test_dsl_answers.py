"""Programs with the answers of CuTe's Python DSL 4.9, which `against_dsl.py --count 10 --seed 0 --save` wrote."""

import json
from pathlib import Path

from dsl_cases import answer, names

import cute_layouts as cute


def test_each_program_prints_what_the_dsl_prints():
    expected = json.loads(Path(__file__).with_name("dsl_answers.json").read_text("utf-8"))
    scope = names(cute, cute)
    assert len(expected) > 100
    assert {program: answer(program, scope) for program in expected} == expected
