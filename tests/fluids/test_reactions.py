import pytest

from tests.fluids.scenes import box, finish, floor
from worldbake.fluids import make_catalogue


def reaction(id, other, result, **more):
    return {"id": id, "with": other, "result": result, **more}


def outcomes(definitions, row):
    """What a sealed row of sources ends as: in both orders of declaration, both directions and any budget."""
    found = set()
    for order in (1, -1):
        declared = {name: {"reactions": reactions[::order]} for name, reactions in list(definitions.items())[::order]}
        for direction in (1, -1):
            for method, budget in (("tick", 1), ("tick", 2), ("tick", 4096), ("sweep", 1), ("sweep", 2048)):
                simulator = floor((2, 1, len(row)), make_catalogue(declared))
                simulator.edit(box(x, 1, 0, block=name) for x, name in enumerate(row[::direction]))
                finish(simulator, lambda: getattr(simulator, method)(budget))  # noqa: B023
                found.add(tuple(simulator.block(x, 1, 0) for x in range(len(row)))[::direction])
    return found


def test_priority_wins_and_replaces_only_its_owner():
    definitions = {"acid": [reaction("a", "brine", "sand")], "brine": [reaction("z", "acid", "mud", priority=1)]}
    assert outcomes(definitions, ["acid", "brine"]) == {("acid", "mud")}


def test_equal_priorities_go_by_the_owners_name():
    definitions = {"acid": [reaction("z", "brine", "sand")], "brine": [reaction("a", "acid", "mud")]}
    assert outcomes(definitions, ["acid", "brine"]) == {("sand", "brine")}


def test_one_owners_reactions_go_by_id():
    definitions = {"acid": [reaction("b", "brine", "sand"), reaction("a", "oil", "mud")], "brine": [], "oil": []}
    assert outcomes(definitions, ["brine", "acid", "oil"]) == {("brine", "mud", "oil")}


@pytest.mark.parametrize(("priority", "expected"), [(1, ("sand", "mud", "oil")), (-1, ("acid", "mud", "oil"))])
def test_a_chain_of_contacts_goes_in_order(priority, expected):
    definitions = {
        "acid": [reaction("a", "brine", "sand", priority=priority)],
        "brine": [reaction("b", "oil", "mud")],
        "oil": [],
    }
    assert outcomes(definitions, ["acid", "brine", "oil"]) == {expected}


def test_a_blocked_reaction_resumes_when_a_distant_one_is_done():
    definitions = {
        "acid": [reaction("a", "brine", "sand")],
        "brine": [],
        "oil": [reaction("b", "brine", "mud", priority=1)],
    }
    assert outcomes(definitions, ["acid", "brine", "oil"]) == {("sand", "brine", "mud")}


def test_molten_leaves_deepslate_from_a_source_and_stone_from_flow():
    simulator = floor((2, 1, 2))
    simulator.edit([box(0, 1, 0, block="molten"), box(1, 1, 0, block="water")])
    simulator.settle()
    assert [simulator.block(x, 1, 0) for x in range(2)] == ["deepslate", "water"]
    simulator = floor((2, 1, 11))
    simulator.edit([box(0, 1, 0, block="molten"), box(10, 1, 0, block="water")])
    simulator.settle()
    assert [simulator.block(x, 1, 0) for x in range(4)] == ["molten", "molten", "stone", "water"]


def test_a_diagonal_is_no_contact():
    simulator = floor((2, 2, 2))
    simulator.edit([box(0, 1, 0, (2, 1, 2)), box(0, 1, 0, block="molten"), box(1, 1, 1, block="water")])
    assert simulator.settle() == 0


@pytest.mark.parametrize(("state", "still", "falling"), [("falling", "acid", "mud"), ("flowing", "mud", "mud")])
def test_flowing_includes_falling(state, still, falling):
    simulator = floor(
        (3, 1, 3), make_catalogue({"acid": {"reactions": [reaction("a", "water", "mud", other_state=state)]}})
    )
    simulator.edit([box(0, 1, 0, block="acid"), box(1, 1, 0, block="water", level=7), box(2, 1, 0, block="water")])
    simulator.settle()
    assert simulator.block(0, 1, 0) == still
    simulator.edit([box(2, 2, 0, block="water")])
    simulator.settle()
    assert simulator.block(0, 1, 0) == falling


def test_a_cycle_ends_the_settling_and_is_not_called_rest():
    boils = reaction("boil", "molten", "air", self_state="flowing", priority=1)
    simulator = floor((2, 1, 8), make_catalogue({"water": {"reactions": [boils]}}))
    simulator.edit([box(0, 1, 0, block="water"), box(7, 1, 0, block="molten")])
    assert simulator.settle() < 1000
    assert not simulator.at_rest
