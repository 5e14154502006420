"""A user's schematic, made ready to place: its blocks replaced as the recipe asks, and its chances rolled."""

from pathlib import Path

import numpy as np

from worldbake_pipeline.life.structures.blueprint import LEAVE, Blueprint
from worldbake_pipeline.life.structures.schematics.common import ALWAYS
from worldbake_pipeline.life.structures.schematics.readers import read_schematic
from worldbake_pipeline.life.structures.stand_ins import stand_in
from worldbake_pipeline.recipe.block_states import split_block
from worldbake_pipeline.recipe.structures import Grounding, StructureRule


def model_palette(path: Path, keys: Grounding) -> list[str]:
    """The blocks of a file's palette, as they are placed."""
    keeps_air = keys.air and not (isinstance(keys, StructureRule) and keys.tree)

    def placed(text: str) -> str:
        text = keys.blocks.get(text) or keys.blocks.get(split_block(text)[0]) or text
        text = (
            stand_in(text) if text.startswith("#") or (":" in text and stand_in(text) in ("water", "molten")) else text
        )
        return "" if text == "leave" or (text == "air" and not keeps_air) else text

    return ["", *map(placed, read_schematic(path).blueprint.palette[1:])]


def make_model(path: Path, keys: Grounding, random: np.random.Generator) -> Blueprint:
    source, chances, layer_chances = read_schematic(path)
    cells, markers = source.cells, source.markers
    if chances is not None:
        cells = np.where(random.integers(0, ALWAYS, cells.shape, np.uint8) < chances, cells, LEAVE)
    if layer_chances is not None and (kept := random.integers(0, ALWAYS, len(cells)) < layer_chances).any():
        cells = cells[kept]
    palette = model_palette(path, keys)
    is_kept = [new == old for new, old in zip(palette, source.palette, strict=True)]
    markers = [one for one in markers if is_kept[cells[one.y, one.z, one.x]]]
    return Blueprint.from_cells(cells, palette, markers)
