"""Roofs, as courses of stairs or slabs that rise from the eaves."""

from typing import NamedTuple

from worldbake_pipeline.life.structures.blueprint import Blueprint
from worldbake_pipeline.life.towns.materials import Materials
from worldbake_pipeline.recipe.town_definitions import RoofForm

STOREY = 4  # blocks from one floor to the next
# Half blocks that each course rises by.
PITCHES: dict[RoofForm, int] = {"shallow": 1, "low_hip": 1, "gable": 2, "hip": 2, "steep": 4, "spire": 4}
HIPPED = ("hip", "low_hip", "spire")


class Wing(NamedTuple):
    """A box of rooms under one roof. Its bounds are those of its walls, inclusive."""

    west: int
    north: int
    east: int
    south: int
    storeys: int
    roof: RoofForm | None  # None: only a ceiling
    ridge: str  # the axis along which it runs

    @property
    def eaves(self) -> int:
        return STOREY * self.storeys

    @property
    def height(self) -> int:
        """Enough layers for its roof."""
        span = self.south - self.north if self.ridge == "x" else self.east - self.west
        return self.eaves + 3 + (span // 2 + 2) * PITCHES.get(self.roof or "flat", 0) // 2

    def holds(self, x: int, z: int) -> bool:
        return self.west <= x <= self.east and self.north <= z <= self.south

    def box(self, inset: int = 0) -> tuple[slice, slice]:
        """Its x and z."""
        return slice(self.west + inset, self.east + 1 - inset), slice(self.north + inset, self.south + 1 - inset)


def _rise(pitch: int, course: int) -> int:
    """Blocks from the eaves up to a course."""
    return (course * pitch + 1) // 2


def _bounds(volume: Wing, course: int) -> tuple[int, int, int, int]:
    """The west, north, east and south of what a course encloses. Course 0 overhangs the walls."""
    in_x, in_z = (course - 1 if volume.roof in HIPPED or volume.ridge != axis else -1 for axis in "xz")
    return volume.west + in_x, volume.north + in_z, volume.east - in_x, volume.south - in_z


def _lay_course(blueprint: Blueprint, volume: Wing, course: int, pitch: int, materials: Materials) -> None:
    west, north, east, south = _bounds(volume, course)
    xs, zs, y = slice(west, east + 1), slice(north, south + 1), volume.eaves + _rise(pitch, course)
    material, whole = materials["roof"], materials["roof_block"]
    if west == east or north == south:  # the ridge
        blueprint[
            xs, volume.eaves + _rise(pitch, course - 1) : y + (pitch == 4 or (pitch, course % 2) == (1, 0)), zs
        ] = whole
        if pitch == 4 and (west, north) == (east, south):
            blueprint[xs, y + 1 : y + 3, zs] = f"fence[material={materials['wood']}]"
        elif pitch == 2 or (pitch == 1 and course % 2):
            blueprint[xs, y, zs] = f"slab[material={material}]"
        return
    sides: dict[str, tuple[int | slice, int | slice]] = {}
    if volume.roof in HIPPED or volume.ridge == "x":
        sides |= {"south": (xs, north), "north": (xs, south)}
    if volume.roof in HIPPED or volume.ridge == "z":
        sides |= {"east": (west, zs), "west": (east, zs)}
    shallow = whole if course and not course % 2 else f"slab[material={material},type={'bottom' if course else 'top'}]"
    for facing, (x, z) in sides.items():
        blueprint[x, y, z] = shallow if pitch == 1 else f"stairs[material={material},facing={facing}]"
        if pitch == 4 and course:
            blueprint[x, y - 1, z] = whole
    if volume.roof in HIPPED and pitch > 1:
        for facing, x, z in (
            ("south", west, north),
            ("west", east, north),
            ("north", east, south),
            ("east", west, south),
        ):
            blueprint[x, y, z] = f"corner_stairs[material={material},facing={facing}]"


def _courses(volume: Wing) -> range:
    spans = {"x": volume.south - volume.north, "z": volume.east - volume.west}
    return range((min(spans.values()) if volume.roof in HIPPED else spans[volume.ridge]) // 2 + 2)


def fill_attic(blueprint: Blueprint, volume: Wing, block: str, inset: int) -> None:
    """Fill the space under a pitched roof: with an `inset` of 0 as far as the gables, and with 1 between them."""
    if volume.roof in PITCHES:
        pitch, (xs, zs) = PITCHES[volume.roof], volume.box(inset)
        for course in _courses(volume)[2:]:
            west, north, east, south = _bounds(volume, course)
            is_ridge = west == east or north == south
            top = volume.eaves + (_rise(pitch, course - 1) if is_ridge else _rise(pitch, course) - (pitch == 4))
            x, z = (
                slice(max(west, xs.start), min(east + 1, xs.stop)),
                slice(max(north, zs.start), min(south + 1, zs.stop)),
            )
            blueprint[x, volume.eaves + 1 - inset : top, z] = block


def build_roof(blueprint: Blueprint, volume: Wing, materials: Materials) -> None:
    (xs, zs), (inner_x, inner_z), y = volume.box(), volume.box(1), volume.eaves
    if volume.roof in PITCHES:
        fill_attic(blueprint, volume, materials["wall"], 0)
        for course in _courses(volume):
            _lay_course(blueprint, volume, course, PITCHES[volume.roof], materials)
    elif volume.roof == "flat":
        blueprint[xs, y + 1, zs] = f"slab[material={materials['stone']}]"
        blueprint[inner_x, y + 1, inner_z] = None
        across, down = volume.east - volume.west, volume.south - volume.north
        blueprint[volume.west : volume.east + 1 : across, y + 1, volume.north : volume.south + 1 : down] = materials[
            "wall"
        ]
        for z in volume.north - 1, volume.south + 1:  # the ends of the joists
            blueprint[volume.west + 1 : volume.east : 2, y, z] = f"fence[material={materials['frame']}]"
