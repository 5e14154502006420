"""The comparison fails for each kind of break, and for no addition."""

from typing import Annotated, Literal

import pytest
import typer
from fastapi import FastAPI
from pydantic import Field, create_model

from tests.contract.comparing import breaks, parse
from tests.contract.interface import commands, fields, members, parameters, routes


def assert_finds(old, new, expected):
    found = breaks(dict(old), dict(new))
    assert any(expected in line for line in found) if expected else not found, found


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda a, b=0, new=0, *, newer=0, c=0, **rest: 0, None),
        (lambda a=0, b=0, c=0: 0, None),
        (lambda a, *, c=0: 0, "b is gone"),
        (lambda a, b=0, *, renamed=0: 0, "c is gone"),
        (lambda a, new=0, b=0, *, c=0: 0, "the order was (a, b), and is (a, new, b)"),
        (lambda b=0, a=0, *, c=0: 0, "the order"),
        (lambda a, *, b=0, c=0: 0, "the order"),
        (lambda a, /, b=0, *, c=0: 0, "a can no longer be named"),
        (lambda a, b, *, c=0: 0, "b is now required"),
        (lambda a, b=0, *, c=0, new: 0, "new is now required"),
    ],
)
def test_signatures(changed, expected):
    assert_finds({"f()": parameters(lambda a, b=0, *, c=0: 0)}, {"f()": parameters(changed)}, expected)


def test_a_class_keeps_its_attributes_properties_and_methods():
    class Old:
        def __init__(self):
            self.width, self.depth, self._private = 1, 2, 3

        area = property(lambda self: 2)

        def read(self): ...
        def close(self): ...
        def __len__(self): ...

    class New:
        width = property(lambda self: 1)

        def area(self): ...
        def read(self, new=0): ...

    old, new = (dict(members("Map", cls, [__name__.partition(".")[0]])) for cls in (Old, New))
    assert breaks(old, new) == [
        "Map: area is gone",
        "Map: depth is gone",
        "Map.__len__() is gone",
        "Map.close() is gone",
    ]


def test_a_command_keeps_its_arguments_and_flags():
    def old(world: str, out: str, size: int = 1, fast: bool = False, seed: int = 0): ...
    def new(out: str, world: str, size: int = 1, fast: bool = False, seed: int = 0, more: int = 0): ...
    def newer(world: str, out: str, size: Annotated[int, typer.Option()], fast: int = 0): ...

    def listed(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return dict(commands("$", typer.main.get_command(app)))

    assert breaks(listed(old), listed(new)) == ["$ (): the order was (world, out), and is (out, world)"]
    for expected in ("--fast is gone", "--seed= is gone", "--size= is now required"):
        assert_finds(listed(old), listed(newer), expected)


def recipe(**changes):
    keys = {"depth": (int, 1), "shape": (Literal["round", "long"], "round")} | changes
    lake = create_model("Lake", kind=Literal["lake"], **{key: form for key, form in keys.items() if form})
    peak = create_model("Peak", kind=Literal["peak"], depth=(int, 1))
    schema = create_model("Recipe", parts=list[Annotated[lake | peak, Field(discriminator="kind")]]).model_json_schema()
    return fields("recipe", [schema], schema)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"new": (int, 0), "shape": (Literal["long", "round", "square"], "round")}, None),
        ({"shape": (str, "round")}, None),
        ({"shape": (Literal["round"], "round")}, "recipe.parts[].shape choices: long is gone"),
        ({"shape": None}, "shape is gone"),
        ({"depth": None}, "recipe.parts[] with kind=lake: depth is gone"),
        ({"new": int}, "new is now required"),
    ],
)
def test_recipe_keys(changes, expected):
    assert_finds(recipe(), recipe(**changes), expected)


def service(path="/jobs", query=None, body=None, reply=None):
    given, job = create_model("Body", **body or {"seed": (int, 0)}), create_model("Job", **reply or {"id": int})

    def submit(body: given, wait: bool = False) -> job: ...

    app = FastAPI()
    app.post(path)(query or submit)
    document = app.openapi()
    document["components"]["schemas"]["Problem"] = {}
    return routes(document)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"body": {"seed": (int, 0), "new": (int, 0)}, "reply": {"id": int, "new": int}}, None),
        ({"path": "/tasks"}, "POST /jobs is gone"),
        ({"query": lambda block=False: 0}, "query:wait is gone"),
        ({"query": lambda wait: 0}, "query:wait is now required"),
        ({"body": {"seed": int}}, "body: seed is now required"),
        ({"reply": {"name": int}}, "reply: id is gone"),
    ],
)
def test_routes(changes, expected):
    assert_finds(service(), service(**changes), expected)


def test_a_repeated_subject_brings_its_nested_ones():
    subjects = parse("# a comment\na: x y!\na.x[]: z\nab:\nc: = a")
    assert subjects == {"a": ["x", "y!"], "a.x[]": ["z"], "ab": [], "c": ["x", "y!"], "c.x[]": ["z"]}
