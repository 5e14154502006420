"""A building's shell. It is designed with its door to the south, and its ground floor in layer 0.

Each volume is built solid and then hollowed, so that rooms and roofs that meet open into each other.
"""

import itertools
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.life.structures.blueprint import Blueprint
from worldbake_pipeline.life.towns.furnishing import STEPS, Rooms
from worldbake_pipeline.life.towns.materials import Materials, build_prop
from worldbake_pipeline.life.towns.roofs import HIPPED, PITCHES, STOREY, Wing, build_roof, fill_attic
from worldbake_pipeline.recipe.town_definitions import Building, RoofForm, TownStyle
from worldbake_pipeline.recipe.towns import TownSettings

WING_WIDTH = 5
SHUTTERED = 0.75  # the share of the houses without a frame
FACINGS = {step: facing for facing, step in STEPS.items()}
GABLED: dict[RoofForm, RoofForm] = {"hip": "gable", "low_hip": "shallow", "spire": "steep"}


class Design(NamedTuple):
    """A building's outline: enough to find it a plot."""

    kind: Building
    main: Wing
    annex: Wing | None  # a wing or a nave, which is no taller
    door: tuple[int, int]  # x and z
    size: tuple[int, int]  # the width and the depth of its plot, which has a margin for the eaves

    height: int = 0  # enough layers for it, with its chimney and its crown

    @property
    def volumes(self) -> list[Wing]:
        return [self.annex, self.main] if self.annex else [self.main]


def _outline(kind: Building, style: TownStyle, settings: TownSettings, random: Random) -> Design:
    width, depth, storeys = (random.randint(*limits) for limits in (kind.width, kind.depth, kind.storeys))
    usual = random.choice(style.roofs)
    roof = None if kind.crown else "flat" if usual == "flat" else kind.roof or usual
    ridge = "x" if width > depth or (width == depth and random.random() < 0.5) else "z"
    if roof == "steep" and min(width, depth) > 7:
        roof = "gable"
    margin = 1
    if kind.crown:
        _, long, wide = settings.props[kind.crown].cells.shape
        margin = max(1, (wide - width + 1) // 2, (long - depth + 1) // 2)
    if kind.nave:
        nave = Wing(margin, margin, margin + width + 3, margin + kind.nave + 1, 1, GABLED.get(usual, usual), "z")
        nave = nave._replace(roof="gable") if nave.roof == "steep" else nave
        tower = Wing(margin + 2, nave.south - 1, nave.east - 2, nave.south + depth - 2, storeys, roof, "z")
        return Design(
            kind,
            tower,
            nave,
            (tower.west + width // 2, tower.south),
            (nave.east + margin + 1, tower.south + margin + 1),
        )
    main = Wing(margin, margin, margin + width - 1, margin + depth - 1, storeys, roof, ridge)
    door, wing = (margin + (width // 2 if width < 8 else random.randint(2, width - 3)), main.south), None
    if width >= 9 and ridge == "x" and roof and random.random() < kind.wing:
        west = random.choice((main.west, main.east + 1 - WING_WIDTH))
        lower = random.randint(1, storeys)
        main = main._replace(roof=GABLED.get(roof, roof)) if lower == storeys else main
        form = "gable" if roof == "steep" and lower < storeys else GABLED.get(roof, roof)
        north = (main.north + main.south) // 2
        wing = Wing(west, north, west + WING_WIDTH - 1, main.south + random.randint(2, 4), lower, form, "z")
        door = (main.east - 2 if west == main.west else main.west + 2, main.south)
    return Design(kind, main, wing, door, (main.east + margin + 1, (wing or main).south + margin + 1))


def design_building(kind: Building, style: TownStyle, settings: TownSettings, random: Random) -> Design:
    design = _outline(kind, style, settings, random)
    on_top = (one for name, one in settings.props.items() if name == kind.crown or one.place == "roof")
    return design._replace(
        height=max(one.height for one in design.volumes) + max((2, *(len(one.layers) for one in on_top)))
    )


def _bays(first: int, last: int) -> list[int]:
    """The posts of a wall, which leave panels of two to four blocks."""
    count = max(round((last - first) / 3.7), 1)
    return [first + round(number * (last - first) / count) for number in range(count + 1)]


def _panels(volume: Wing) -> Iterator[tuple[list[tuple[int, int]], tuple[int, int]]]:
    """The cells (x, z) of each stretch of wall between two posts, and the step out of it."""
    xs, zs = _bays(volume.west, volume.east), _bays(volume.north, volume.south)
    for first, last in itertools.pairwise(xs):
        yield [(x, volume.north) for x in range(first + 1, last)], (0, -1)
        yield [(x, volume.south) for x in range(first + 1, last)], (0, 1)
    for first, last in itertools.pairwise(zs):
        yield [(volume.west, z) for z in range(first + 1, last)], (-1, 0)
        yield [(volume.east, z) for z in range(first + 1, last)], (1, 0)


def _build_walls(blueprint: Blueprint, volume: Wing, walls: list[str], framed: bool, materials: Materials) -> None:
    (xs, zs), log = volume.box(), f"{materials['frame']}_log"
    blueprint[xs, 0, zs] = materials["stone_block"]
    for storey in range(volume.storeys):
        blueprint[xs, STOREY * storey + 1 : STOREY * storey + STOREY + 1, zs] = walls[storey]
    if not framed:  # a plinth, bands and corners of stone
        across, down = volume.east - volume.west, volume.south - volume.north
        corners = slice(volume.west, volume.east + 1, across), slice(volume.north, volume.south + 1, down)
        if len(set(walls[1:])) < 2:
            blueprint[corners[0], 1 : volume.eaves + 1, corners[1]] = materials["stone_block"]
            blueprint[xs, STOREY : volume.eaves : STOREY, zs] = blueprint[xs, 1, zs] = materials["stone_block"]
        return
    for y in range(STOREY, volume.eaves + 1, STOREY):
        blueprint[xs, y, zs] = f"{log}[axis=z]"
        blueprint[xs, y, volume.north] = blueprint[xs, y, volume.south] = f"{log}[axis=x]"
    posts = slice(1 if walls[0] == walls[-1] else STOREY, volume.eaves + 1)
    for x in _bays(volume.west, volume.east):
        blueprint[x, posts, volume.north] = blueprint[x, posts, volume.south] = log
    for z in _bays(volume.north, volume.south):
        blueprint[volume.west, posts, z] = blueprint[volume.east, posts, z] = log


def _hollow(blueprint: Blueprint, volume: Wing, materials: Materials, with_attic: bool) -> None:
    xs, zs = volume.box(1)
    blueprint[xs, 1 : volume.eaves, zs] = "air"
    blueprint[xs, 0 : volume.eaves + 1 : STOREY, zs] = f"{materials['wood']}_planks"
    if volume.roof not in PITCHES:
        blueprint[xs, volume.eaves, zs] = materials["stone_block"]
    elif with_attic:
        blueprint[xs, volume.eaves, zs] = "air"
        fill_attic(blueprint, volume, "air", 1)


def _hang_shutters(
    blueprint: Blueprint, window: list[tuple[int, int]], y: int, out: tuple[int, int], wood: str
) -> None:
    for (x, z), side in (window[0], -1), (window[-1], 1):
        x, z = x + out[0] + side * abs(out[1]), z + out[1] + side * abs(out[0])
        if not blueprint.cells[y, z, x]:
            blueprint[x, y, z] = f"trapdoor[material={wood},facing={FACINGS[out]},open=true]"


def _glaze(blueprint: Blueprint, design: Design, shutters: str | None, random: Random) -> None:
    """A window in each panel that has the open air outside it, and one in each gable. `shutters` is their wood."""
    tall = bool(design.kind.nave)
    for volume in design.volumes:
        other = design.main if volume is design.annex else design.annex
        for cells, (east, south) in _panels(volume):
            for storey in range(volume.storeys):
                if south <= 0 and not tall and random.random() < 0.2:
                    continue
                y, window = STOREY * storey + 2, cells[1:-1] or cells
                is_hidden = other and y < other.height and any(other.holds(x + east, z + south) for x, z in window)
                from_door = 99 * storey + min(abs(x - design.door[0]) + abs(z - design.door[1]) for x, z in window)
                if is_hidden or from_door <= 1:
                    continue
                for x, z in window:
                    blueprint[x, y : y + 1 + tall, z] = "glass_pane"
                if shutters and from_door > 2:
                    _hang_shutters(blueprint, window, y, (east, south), shutters)
        if volume.roof in ("gable", "steep"):
            x, z = (volume.west + volume.east) // 2, (volume.north + volume.south) // 2
            ends = (
                [(volume.west, z), (volume.east, z)] if volume.ridge == "x" else [(x, volume.south), (x, volume.north)]
            )
            for x, z in ends[: 1 if volume is design.annex else 2]:
                blueprint[x, volume.eaves + 1, z] = "glass_pane"


def _build_entrance(blueprint: Blueprint, design: Design, materials: Materials, has_balcony: bool) -> None:
    """The door with its light, under a balcony or a canopy."""
    (x, z), wood, main = design.door, materials["wood"], design.main
    for y, half in (1, "lower"), (2, "upper"):
        blueprint[x, y, z] = f"door[material={wood},facing=north,half={half}]"
    blueprint.mark("door", x, 1, z)
    side = -1 if design.annex and design.annex.west > x else 1
    blueprint[x - side, 2, z + 1] = "torch[facing=south]"
    if has_balcony:
        xs = slice(main.west + 1, main.east)
        blueprint[xs, STOREY, z + 1] = f"slab[material={wood},type=top]"
        blueprint[xs, STOREY + 1, z + 1] = f"fence[material={wood}]"
    elif main.roof == "flat":
        blueprint[x - 1 : x + 2, 3, z + 1] = f"wool[colour={materials['colour']}]"
    elif main.storeys > 1 or (main.ridge == "z" and main.roof not in HIPPED):
        blueprint[x - 1 : x + 2, 3, z + 1] = f"stairs[material={materials['roof']},facing=north]"


def _stand_on_roof(blueprint: Blueprint, volume: Wing, prop: Blueprint, random: Random) -> None:
    """Inside the parapet, if there is room."""
    (width, _, depth), (xs, zs) = prop.size, volume.box(1)
    if width <= xs.stop - xs.start and depth <= zs.stop - zs.start:
        x, z = random.choice((xs.start, xs.stop - width)), random.choice((zs.start, zs.stop - depth))
        blueprint.paste(prop, x, volume.eaves + 1, z)


def build_house(
    design: Design, style: TownStyle, settings: TownSettings, materials: Materials, random: Random
) -> Blueprint:
    kind, main, annex = design.kind, design.main, design.annex
    crown = build_prop(settings.props[kind.crown], materials) if kind.crown else None
    ornaments = [
        one for one in settings.props.values() if one.place == "roof" for _ in range(one.weight * (main.roof == "flat"))
    ]
    ornament = build_prop(random.choice(ornaments), materials) if ornaments else None
    blueprint = Blueprint(design.size[0], design.height, design.size[1])
    walls = [materials["lower" if main.storeys > 1 else "wall"], *[materials["wall"]] * (main.storeys - 1)]
    if kind.walls:
        walls = [kind.walls[storey % len(kind.walls)].format_map(materials) for storey in range(main.storeys)]
    framed, materials = not kind.walls and random.random() < style.framed, {**materials, "wall": walls[-1]}
    for volume in design.volumes:
        build_roof(blueprint, volume, materials)
        _build_walls(blueprint, volume, walls, framed, materials)
        _hollow(blueprint, volume, materials, True)
    if annex:
        _hollow(blueprint, annex, materials, annex.storeys == main.storeys)
        if annex.storeys < main.storeys and annex.roof in PITCHES:  # all of its attic that is outside the main walls
            clear = annex._replace(south=main.north) if kind.nave else annex._replace(north=main.south)
            xs, zs = clear.box(1)
            blueprint[xs, annex.eaves, zs] = "air"
    _glaze(
        blueprint,
        design,
        materials["wood"] if not (framed or kind.walls) and random.random() < SHUTTERED else None,
        random,
    )
    _build_entrance(
        blueprint,
        design,
        materials,
        main.storeys > 1 and not (annex or kind.walls) and random.random() < style.balconies,
    )
    if kind.crown and crown:
        x, z = (main.west + main.east + 1 - crown.size[0]) // 2, (main.north + main.south + 1 - crown.size[2]) // 2
        blueprint.paste(crown, x, max(main.eaves + 1 - settings.props[kind.crown].sunk, 0), z)
    if ornament:
        _stand_on_roof(blueprint, main, ornament, random)
    Rooms(blueprint, design.volumes, design.door, materials, random).furnish(kind, settings.furniture)
    blueprint.cells = blueprint.cells[: np.flatnonzero(blueprint.cells.any(axis=(1, 2)))[-1] + 1]
    return blueprint


def on_stilts(house: Blueprint, design: Design, materials: Materials) -> Blueprint:
    """The same, with a layer of posts under it for its foundation to continue."""
    width, height, depth = house.size
    raised = Blueprint(width, height + 1, depth)
    raised.paste(house, 0, 1, 0)
    for volume in design.volumes:
        for x in _bays(volume.west, volume.east):
            for z in _bays(volume.north, volume.south):
                raised[x, 0, z] = f"{materials['frame']}_log"
    return raised
