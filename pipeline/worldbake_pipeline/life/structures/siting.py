"""Deciding which structures stand near a window, so that every window agrees.

Each rule has a lattice, and each square of it one hashed point. A site is searched for around that point, within the
square, and gives way to drawn structures, towns and the sites of rarer rules. Nothing depends on the window but
which squares are asked about.
"""

import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.grids.randomness import subkey, uniform
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.caves.underground import CLEARANCE
from worldbake_pipeline.life.structures.assembly import design_radius
from worldbake_pipeline.life.structures.fitting import MAX_SHIFT, Fitter, standing
from worldbake_pipeline.life.structures.models import make_model
from worldbake_pipeline.life.structures.placed import NEARBY, Placed, near
from worldbake_pipeline.life.structures.schematics.readers import read_schematic
from worldbake_pipeline.life.structures.sites import FINDERS, SiteInputs, Spot, gentle_ground, near_spawn
from worldbake_pipeline.life.structures.survey import LandSurvey, SurveyedLand
from worldbake_pipeline.life.towns.siting import MAX_SHIFT as TOWN_SHIFT
from worldbake_pipeline.life.towns.siting import OUTSKIRTS
from worldbake_pipeline.recipe.features.built import Structure
from worldbake_pipeline.recipe.structures import StructureRule

DENSE = 96  # cells of spacing under which one survey of the whole window costs less than one for each structure
SPAWN_SEARCH = 24  # cells
SPAWN_CLEARANCE, GAP = 16, 6  # cells from the spawn, and between two structures
SHARED_BYTES = 24 << 20


def _size(result: Any) -> int:
    if not isinstance(result, Placed):
        return 512
    return min(4096 + int(result.blueprint.cells.nbytes), SHARED_BYTES)


@cached(LRUCache(SHARED_BYTES, getsizeof=_size), key=lambda key, _: key, condition=threading.Condition())
def _shared(key: Hashable, make: Callable[[], Any]) -> Any:
    """What `make` returns. The regions on both sides of a border need the same sites and structures."""
    return make()


def lattice_points(key: int, rule: StructureRule, window: Window, inset: int) -> Iterator[tuple[Window, int, int]]:
    """Each tried square that touches a window, less `inset` cells on every side, and its point. They come in rows."""
    spacing = max(rule.spacing, 2 * inset + 1)
    squares, free = window.reduced(spacing), spacing - 2 * inset
    rows, columns = np.mgrid[squares.z : squares.south, squares.x : squares.east]
    tried, east, south = (uniform(subkey(key, name), columns, rows) for name in ("chance", "x", "z"))
    west, north = columns * spacing + inset, rows * spacing + inset
    table: Array = np.stack([west, north, west + east * free, north + south * free], axis=-1).astype(np.int64)
    for west, north, x, z in table[tried < rule.chance].tolist():
        yield Window(west, north, free, free), x, z


def drawn_window(feature: Structure) -> Window:
    """The cells of a drawn structure, whose middle is at its `at`."""
    width, _, depth = read_schematic(feature.file).blueprint.size
    width, depth = (depth, width) if feature.turn % 180 else (width, depth)
    return Window(int(feature.at[0]) - width // 2, int(feature.at[1]) - depth // 2, width, depth)


def place_drawn(feature: Structure, seed: int, survey: LandSurvey) -> Placed:
    """It stands at the median of its ground, and never under water, unless it has a `y`."""
    box, name = drawn_window(feature), feature.name or "structure"
    random = np.random.default_rng(subkey(seed, f"structure {box}"))
    blueprint = make_model(feature.file, feature, random).turned(feature.turn)
    sunk, height = min(feature.sunk, blueprint.size[1]), blueprint.size[1]
    if (y := feature.y) is None:
        land = survey(box.grown(2))
        y = max(int(np.median(land.part(box).ground)), int(land.water.max())) + 1 - sunk
    if y < 1 or y + height > survey.scale.voxel_height:
        remedy = "Lower sunk, or raise sea_level" if y < 1 else "Raise voxels.height, or move it to lower ground"
        raise InputError(
            f"features: {feature.label} would reach from y={y} to {y + height - 1}, and the world has room from 1 to "
            f"{survey.scale.voxel_height - 1}. {remedy}."
        )
    if feature.y is not None and feature.foundation == "none" and not feature.level:
        return Placed(name, box.x, y, box.z, blueprint, feature.turn, None, facts={"free": True})
    return standing(name, feature, blueprint, (box.x, y, box.z), feature.turn, sunk)


def _radius(rule: StructureRule, with_rooms: bool = True) -> int:
    """Cells from its site that no structure of a rule passes."""
    shift = MAX_SHIFT * (rule.site in ("summit", "fall"))
    if rule.pieces:
        return design_radius(rule, with_rooms) + shift
    return max(max(read_schematic(path).blueprint.size[::2]) for path in rule.files) // 2 + 1 + shift


class Siting:
    """The structures of `life.structures`, except trees. Sitings with the same `key` share their results."""

    def __init__(
        self, seed: int, rules: Mapping[str, StructureRule], drawn: Sequence[Window], land: SiteInputs, key: str = ""
    ) -> None:
        ordered = sorted(rules.items(), key=lambda named: (not named[1].near_spawn, -named[1].spacing, named[0]))
        self._rules = {name: rule for name, rule in ordered if not rule.tree}
        self._keys = {name: subkey(seed, f"structures {name}") for name in self._rules}
        self._radii = {name: _radius(rule) for name, rule in self._rules.items()}
        self._surface_radii = {name: _radius(rule, with_rooms=False) for name, rule in self._rules.items()}
        self._drawn, self._land, self._key = drawn, land, key or object()
        self._find, self._beside_spawn = functools.cache(self._search), functools.cache(self._search_by_spawn)
        self._searches = functools.cache(self._list_searches)

    def _search(self, name: str, window: Window, must: bool) -> Spot | None:
        rule = self._rules[name]
        find = functools.partial(gentle_ground if must else FINDERS[rule.site][0], self._land, window, rule)
        spot: Spot | None = _shared((self._key, name, window, must), find)
        return spot

    def _search_by_spawn(self, name: str) -> Spot:
        random, clear = np.random.default_rng(self._keys[name]), self._radii[name] + SPAWN_SEARCH
        return near_spawn(self._land, self._rules[name], random, clear)

    def _spacing(self, name: str) -> int:
        return max(self._rules[name].spacing, 2 * self._radii[name] + 1)

    def _list_searches(self, name: str, squares: Window) -> list[Window]:
        """The windows in which a rule's sites are searched for, in some squares of its lattice."""
        rule, radius = self._rules[name], self._radii[name]
        inside = self._land.survey.whole.grown(-min(radius, MAX_SHIFT))
        points = lattice_points(self._keys[name], rule, squares.scaled(self._spacing(name)), radius)
        reach = FINDERS[rule.site][1]
        return [Window(x, z, 1, 1).grown(reach).clipped(square).clipped(inside) for square, x, z in points]

    def _spots(self, name: str, window: Window, with_rooms: bool = True) -> Iterator[tuple[Spot, bool]]:
        """A rule's sites from which a structure could touch a window, and whether each must be built on."""
        rule, radius, whole = self._rules[name], self._radii[name], self._land.survey.whole
        around = window.grown(radius if with_rooms else self._surface_radii[name])
        spawn = Window(*self._land.landmarks.spawn, 1, 1)
        if rule.near_spawn and spawn.grown(rule.near_spawn[1] + radius + 2 * SPAWN_SEARCH).overlaps(around):
            search = Window(*self._beside_spawn(name)[:2], 1, 1).grown(SPAWN_SEARCH).clipped(whole)
            if search.overlaps(around) and (spot := self._find(name, search, True)) and around.holds(*spot[:2]):
                yield spot, True
        for search in self._searches(name, around.reduced(self._spacing(name))):
            if search.overlaps(around) and (spot := self._find(name, search, False)) and around.holds(spot.x, spot.z):
                yield spot, False

    def _gives_way(self, name: str, spot: Spot) -> bool:
        rule, cell = self._rules[name], Window(spot.x, spot.z, 1, 1)
        box, on_surface = cell.grown(self._radii[name]), cell.grown(self._surface_radii[name])
        if any(window.overlaps(box) for window in self._drawn):
            return True
        if rule.site != "cave":
            towns = (
                Window(town.x, town.z, 1, 1).grown(town.radius + TOWN_SHIFT + OUTSKIRTS)
                for town in self._land.landmarks.towns
            )
            if on_surface.grown(SPAWN_CLEARANCE).holds(*self._land.landmarks.spawn) or any(map(box.overlaps, towns)):
                return True
        for other, earlier in self._rules.items():
            if other == name:
                return any(must for _, must in self._spots(name, box)) if rule.near_spawn else False
            if _digs(rule) and _digs(earlier):
                if any(self._spots(other, box)):
                    return True
            elif "cave" not in (rule.site, earlier.site) and any(self._spots(other, on_surface.grown(GAP), False)):
                return True
        return False

    def _of_rule(self, name: str, window: Window) -> Iterator[Placed]:
        rule, survey = self._rules[name], self._land.survey
        area = window.grown(2 * self._radii[name] + 2 * MAX_SHIFT + 4).clipped(survey.whole)
        is_dense = rule.spacing < DENSE and rule.site == "land" and not rule.near_spawn
        whole_area, biomes = functools.cache(lambda: survey(area)), functools.cache(lambda: survey.biomes(area))

        def surveyed(part: Window) -> SurveyedLand:
            return whole_area().part(part) if is_dense else survey(part)

        def build(spot: Spot, must: bool) -> Placed | None:
            if not must and rule.biomes:
                biome = biomes()[spot.z - area.z, spot.x - area.x] if is_dense else survey.biome(spot.x, spot.z)
                if biome not in rule.biomes:
                    return None
            if not must and self._gives_way(name, spot):
                return None
            random = np.random.default_rng(subkey(self._keys[name], f"{spot.x} {spot.z}"))
            one = Fitter(name, rule, self._land, surveyed, random, must).fit(spot)
            return one if one and one.y > 0 and one.y + one.blueprint.size[1] <= survey.scale.voxel_height else None

        for spot, must in self._spots(name, window):
            if one := _shared((self._key, name, must, spot), functools.partial(build, spot, must)):
                yield one

    def near(self, window: Window) -> list[Placed]:
        found, whole = list[Placed](), self._land.survey.whole
        in_caves = [self._radii[name] for name, rule in self._rules.items() if rule.site == "cave"]
        if in_caves and self._land.underground.setting.amount:  # one plan serves every search, and the step `caves`
            self._land.underground.plan(window.grown(max(in_caves) + 2 * FINDERS["cave"][1] + 2 * CLEARANCE))
        for name, rule in self._rules.items():
            margin = 0 if rule.site == "cave" else NEARBY  # what is buried has no apron or verge
            found += near(self._of_rule(name, window.grown(margin).clipped(whole)), window, margin)
        return found


def _digs(rule: StructureRule) -> bool:
    return rule.site == "cave" or rule.rooms[1] > 0
