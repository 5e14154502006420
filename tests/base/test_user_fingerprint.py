"""A user's step is known by all that it can reach, and what cannot be hashed is never the same twice."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

from tests.base.test_fingerprint import SEEN, SOURCE, UNSEEN, edited
from worldbake_pipeline.base.user_fingerprint import user_fingerprint

IMPORTS = """
import collections, dataclasses, datetime, decimal, enum, fractions, functools, logging, os, pathlib, random, re
import threading, types, typing
import numba, numpy as np, pydantic, scipy.interpolate, shapely, worldbake
"""
# Each defines `_c`, with a digit in place of $.
CONSTANTS = {
    "a private dictionary": "_c = {'lake': $}",
    "a private list": "_c = [$]",
    "a default dictionary's factory": "_c = collections.defaultdict(lambda: $)",
    "a deque": "_c = collections.deque([$])",
    "a bound built-in method": "_c = {'lake': $}.get",
    "a set of objects": "_c = {fractions.Fraction($, 7), ('a', frozenset('bcd')), None}",
    "a byte array": "_c = bytearray([$])",
    "a namespace": "_c = types.SimpleNamespace(depth=$)",
    "a class's attribute": "class _c: depth = $",
    "a nested class": "class _c:\n class Inner: depth = $",
    "a function's attribute": "def _c(): pass\n_c.depth = $",
    "a slot": "class A: __slots__ = ('depth',)\n_c = A(); _c.depth = $",
    "a dataclass": "@dataclasses.dataclass(slots=True)\nclass A: depth: int | None\n_c = A($)",
    "a dataclass's factory": "@dataclasses.dataclass\nclass _c: a: list = dataclasses.field(default_factory=lambda: $)",
    "a named tuple's method": "class A(typing.NamedTuple):\n a: int\n def depth(self): return $\n_c = A(0)",
    "a number's method": "class A(float):\n def depth(self): return $\n_c = A(0)",
    "an enum": "class _c(enum.Enum): LAKE = $",
    "an enum's member": "_c = enum.Enum('A', 'a b')($)",
    "a polygon": "_c = shapely.box(0, 0, $, 5)",
    "a regular expression": "_c = re.compile('a{$}')",
    "a numpy generator": "_c = np.random.default_rng($)",
    "a random generator": "_c = random.Random($)",
    "a numpy scalar": "_c = np.float32($)",
    "a dtype": "_c = np.dtype('u$')",
    "an array of objects": "_c = np.array([{'depth': $}])",
    "a masked array": "_c = np.ma.masked_equal([1, 2], $)",
    "a ufunc": "_c = [None, np.sin, np.cos][$]",
    "an interpolator": "_c = scipy.interpolate.CubicSpline([0, 1], [0, $])",
    "a date": "_c = datetime.date(2000, 1, $)",
    "a decimal": "_c = decimal.Decimal($)",
    "a logger": "_c = logging.getLogger('steps.$')",
    "a closure's object": "_c = (lambda a: lambda: a)(types.SimpleNamespace(depth=$))",
    "a cached function": "@functools.cache\ndef _c(): return $",
    "a vectorised function": "_c = np.vectorize(abs, otypes=['u$'])",
    "a kernel": "@numba.njit\ndef _c(): return $",
    "a parameter's name": "def _c(a$=0, **rest): return a$",
    "a module of the user's": "_c = types.ModuleType('steps.config'); _c.depth = $",
    "a toolkit's generator": "_c = worldbake.FbmNoise(seed=$)",
    "a name of ours": "def _c(): return worldbake.FbmNoise(seed=$)",
}
# It is enough that these never give a stale result.
UNHASHABLE = {
    "a lock": "_c = threading.Lock()",
    "a generator": "_c = (n for n in [1])",
    "a folder": "_c = pathlib.Path()",
    "the start of a file's name": "def _c(x): return f'{os.curdir}/x_{x}.npy'",
    "a URL": "_c = 's3://bucket/depths.npy'",
    "a hidden function": "_c = np.frompyfunc(lambda x: 1, 1, 1)",
    "a class that a library made": "_c = dataclasses.make_dataclass('A', []); _c.__module__ = 'types'",
    "a global by its name": "def _c(): return globals()['depth']",
    "a file beside the script": "def _c(): return pathlib.Path(__file__).with_name('depths.npy')",
}


def hashed(source):
    module = ModuleType("steps")
    exec(source, vars(module))
    return user_fingerprint(module.step)


def with_constant(definition, digit=1):
    return f"{IMPORTS}{definition.replace('$', str(digit))}\ndef step(): return _c"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", CONSTANTS)
def test_it_follows(kind):
    first, again, other = (hashed(with_constant(CONSTANTS[kind], digit)) for digit in (1, 1, 2))
    assert first == again != other


def test_it_follows_a_pydantic_models_default():
    first, other = (hashed(with_constant("class _c(pydantic.BaseModel): depth: int = $", digit)) for digit in (1, 2))
    assert first != other


@pytest.mark.parametrize("kind", UNHASHABLE)
def test_it_is_never_the_same_for(kind):
    source = with_constant(UNHASHABLE[kind])
    assert hashed(source) != hashed(source)


def test_it_follows_code_as_the_engines_does():
    same = {name for name, edit in (SEEN | UNSEEN).items() if hashed(edited(*edit)) == hashed(SOURCE)}
    assert same == UNSEEN.keys() - {"a private cache"}


@pytest.mark.parametrize("definition", ["_c = pathlib.Path('depths.txt')", "def _c(): return open('depths.txt')"])
def test_it_follows_a_files_contents(tmp_path, definition):
    found = []
    for text in "112":
        (tmp_path / "depths.txt").write_text(text)
        found.append(hashed(with_constant(definition)))
    assert found[0] == found[1] != found[2]


def test_it_follows_the_environment(monkeypatch):
    first = hashed(source := with_constant("def _c(): return os.getenv('DEPTH')"))
    assert hashed(source) == first
    monkeypatch.setenv("DEPTH", "2")
    assert hashed(source) != first


def test_it_follows_a_users_module_that_the_step_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_depths.py").write_text("lake = 1")
    first = hashed(source := "def step():\n from own_depths import lake")
    assert hashed(source) == first
    sys.modules["own_depths"].lake = 2
    assert hashed(source) != first
    del sys.modules["own_depths"]


def test_it_follows_the_libraries_that_it_reaches_without_importing_them(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(site)

    def install(name, version, more=""):
        (record := site / f"{name}.dist-info").mkdir(exist_ok=True)
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{more}")
        (site / f"{name}.py").write_text("raise SystemExit")
        os.utime(site, (version, version))  # the folder's listing is cached by its time
        return hashed("def step():\n import snowlib")

    install("icelib", 1)
    found = [install("snowlib", version, "Requires-Dist: icelib>=1\n") for version in (2, 3)]
    found += [install("icelib", 4), install("otherlib", 5)]
    assert found[0] != found[1] != found[2] == found[3]


@pytest.mark.slow
def test_it_is_the_same_in_another_process(tmp_path):
    parts = [f"{definition.replace('$', '1')}\nALL.append(_c)\n" for definition in CONSTANTS.values()]
    (tmp_path / "steps.py").write_text(f"{IMPORTS}ALL = []\n{''.join(parts)}def step(): return ALL")
    program = "import steps, worldbake_pipeline.base.user_fingerprint as f; print(f.user_fingerprint(steps.step))"
    first, second = (
        subprocess.check_output([sys.executable, "-Bc", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
