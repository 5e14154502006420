"""A function's fingerprint follows all that it can reach, and nothing else."""

import functools
import os
import subprocess
import sys
from types import ModuleType

import pytest

from worldbake_pipeline.base.fingerprint import fingerprint

pytestmark = pytest.mark.slow

SOURCE = '''
import functools
import numpy as np

SCALE = 1.5
AROUND = ((0, 1), (1, 0))
WEIGHTS = np.array([3, 4], "int32")
KINDS = {"lake", "river", "sea", "marsh", "spring"}
DEPTHS = {"lake": 5}
UNUSED = 6
_seen = {}

class Base:
    def inherited(self):
        return 7

class Grid(Base):
    SIDE = 8
    def method(self):
        return 9
    @property
    def area(self):
        return 10
    @staticmethod
    def make():
        return 11

def adding(amount):
    return lambda x: x + amount

def helper(x, by=12, *, then=13):
    return helper(x - 1) if x else [by * then + 14 for _ in "ab"]

def unreached():
    return 15

closure = adding(16)
bound = functools.partial(helper, 17, then=18)

def step(grid: Grid):
    """What it does."""
    _seen[grid] = grid.method() in {"north", "east", "south", "west"}
    return closure(SCALE), bound(), AROUND, WEIGHTS, KINDS, DEPTHS
'''


def hashed(source):
    module = ModuleType("steps")
    exec(source, vars(module))
    return fingerprint(module.step)


def edited(old, new):
    assert SOURCE.count(old) == 1
    return SOURCE.replace(old, new)


SEEN = {
    "a number": ("1.5", "2.5"),
    "a tuple": ("(1, 0)", "(1, 1)"),
    "a tuple's nesting": ("((0, 1), (1, 0))", "((0, 1, 1), (0,))"),
    "an array": ("[3, 4]", "[3, 5]"),
    "an array's shape": ("[3, 4]", "[[3, 4]]"),
    "an array's type": ("int32", "uint32"),
    "a set": ("marsh", "bog"),
    "a table": (": 5", ": 0"),
    "an inherited method": ("return 7", "return 0"),
    "a class's constant": ("SIDE = 8", "SIDE = 0"),
    "a method": ("return 9", "return 0"),
    "a property": ("return 10", "return 0"),
    "a static method": ("return 11", "return 0"),
    "a default": ("by=12", "by=0"),
    "a keyword's default": ("then=13", "then=0"),
    "a comprehension": ("+ 14", "- 14"),
    "a closure's value": ("adding(16)", "adding(0)"),
    "a closure's code": ("x + amount", "x * amount"),
    "a partial's argument": ("17", "0"),
    "a partial's keyword": ("then=18", "then=0"),
}
UNSEEN = {
    "a comment": ("def step", "# A comment.\n\ndef step"),
    "a docstring": ("What it does.", "Other words."),
    "an unused constant": ("UNUSED = 6", "UNUSED = 0"),
    "an unreached function": ("return 15", "return 0"),
    "a private cache": ("_seen = {}", "_seen = {1: 2}"),
}


@pytest.mark.parametrize("edit", SEEN)
def test_it_changes_with(edit):
    assert hashed(edited(*SEEN[edit])) != hashed(SOURCE)


@pytest.mark.parametrize("edit", UNSEEN)
def test_it_does_not_change_with(edit):
    assert hashed(edited(*UNSEEN[edit])) == hashed(SOURCE)


@pytest.mark.parametrize("seed", ["1", "2"])
def test_it_is_the_same_in_another_process_that_orders_sets_differently(seed, tmp_path):
    (tmp_path / "steps.py").write_text(SOURCE)
    program = "import steps, worldbake_pipeline.base.fingerprint as f; print(f.fingerprint(steps.step))"
    environment = os.environ | {"PYTHONHASHSEED": seed}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True)
    assert printed.strip() == hashed(SOURCE)


def test_using_a_cached_property_changes_nothing_and_setting_an_attribute_does():
    class Row:
        reads = "height"

        @functools.cached_property
        def inputs(self):
            return self.reads.split()

    def run(row=Row()):  # noqa: B008
        return row

    before = fingerprint(run)
    assert run().inputs == ["height"] and fingerprint(run) == before
    run().reads = "splat"
    assert fingerprint(run) != before
