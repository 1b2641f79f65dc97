"""`make bench-operators` leaves out no operator of the importers, and all its cases load."""

from collections import Counter

import operator_cases
import pytest
from operator_cases.writers import write

import halfpixel
from support.command_line import report

CASES = operator_cases.all_cases()


@pytest.mark.parametrize("format_name", ["onnx", "tflite"])
def test_every_operator_has_a_case_or_is_exempt(format_name):
    listed = next(set(one["operators"]) for one in report("operators")["formats"] if one["name"] == format_name)
    timed, exempt = operator_cases.timed(format_name, CASES), operator_cases.exempt(format_name)
    assert listed - timed - exempt == set(), "add cases for these to bench/operator_cases/"
    assert exempt <= listed


def test_names_differ():
    assert [name for name, count in Counter(case.name for case in CASES).items() if count > 1] == []


@pytest.mark.parametrize("group", sorted({case.name.partition(":")[0] for case in CASES}))
def test_cases_load(group):
    lacks = {}
    for case in (case for case in CASES if case.name.startswith(f"{group}:")):
        for form in case.forms:
            lacks[case.name, form.format] = halfpixel.inspect(write(form).content).lacks
    assert {key: found for key, found in lacks.items() if found} == {}
