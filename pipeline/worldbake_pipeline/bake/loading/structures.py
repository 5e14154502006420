"""Reading a recipe's schematics before anything is baked, and giving their games' own blocks a place in the palette."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.export.native_blocks import is_exported_as
from worldbake_pipeline.fluids.baking import recipe_catalogue
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.life.structures.models import model_palette
from worldbake_pipeline.life.structures.schematics.common import MAX_VOXELS
from worldbake_pipeline.life.structures.schematics.readers import read_schematic
from worldbake_pipeline.life.structures.siting import drawn_window
from worldbake_pipeline.life.structures.stand_ins import stand_in
from worldbake_pipeline.life.structures.trees import TREE_RADIUS
from worldbake_pipeline.life.structures.turning import turn_text
from worldbake_pipeline.recipe.block_states import BlockIds
from worldbake_pipeline.recipe.features.built import Structure
from worldbake_pipeline.recipe.life_definitions import MAX_STATES, Block
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.recipe.structures import Grounding, StructureRule
from worldbake_pipeline.voxels.blocks import MAX_PALETTE

FOREIGN = "foreign_"  # and a number: the blocks whose states are the games' own blocks
MAX_TOTAL = 4 * MAX_VOXELS  # of all the drawn structures and the rules' files


def _uses(recipe: SizedRecipe) -> Iterator[tuple[str, Grounding, Sequence[Path], Sequence[int]]]:
    """Each drawn structure and rule: its name in messages, its keys, its files and its turns."""
    for feature in recipe.drawn(Structure):
        yield f"features: {feature.label}", feature, [feature.file], [feature.turn]
    for name, rule in recipe.life.structures.items():
        yield f"life.structures.{name}", rule, rule.files, rule.turns


def _named_blocks(keys: Grounding) -> Iterator[tuple[str, str]]:
    """The blocks of ours that the keys name, each after its key."""
    yield "foundation", keys.foundation
    yield from (("blocks", text) for text in keys.blocks.values())
    if isinstance(keys, StructureRule):
        legends = map(keys.legend_of, keys.variants or ("",))
        yield from (("legend", one.block) for legend in legends for choices in legend.values() for one in choices)


def _check_keys(keys: Grounding, recipe: SizedRecipe, palette: BlockIds) -> None:
    for key, text in dict.fromkeys(_named_blocks(keys)):
        try:
            if text != ("none" if key == "foundation" else "leave"):
                palette.require(text)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
    for biome in keys.biomes if isinstance(keys, StructureRule) else ():
        if biome not in recipe.life.biomes:
            raise InputError(f"biomes: there is no {biome}. {suggest_name(biome, recipe.life.biomes, 'biomes')}")


def _check_size(keys: Grounding, path: Path, recipe: SizedRecipe) -> None:
    width, height, depth = read_schematic(path).blueprint.size
    if height >= recipe.voxels.height:
        raise InputError(f"{path.name} is {height} blocks high. Raise voxels.height above that.")
    if isinstance(keys, StructureRule) and keys.tree and max(width, depth) > 2 * TREE_RADIUS + 1:
        raise InputError(f"{path.name} is {width} × {depth} blocks, and a tree is at most {2 * TREE_RADIUS + 1} wide")
    if isinstance(keys, Structure) and (box := drawn_window(keys)).clipped(Window(0, 0, *recipe.size)) != box:
        raise InputError(f"is {box.width} × {box.depth} cells around that point, and so passes the map's edge")


def resolve_structures(recipe: SizedRecipe, origin: str) -> SizedRecipe:
    """The recipe, with blocks for those states of its schematics that ours would not give back unchanged."""
    blocks = {name: block for name, block in recipe.life.blocks.items() if not name.startswith(FOREIGN)}
    if not (uses := list(_uses(recipe))):
        return recipe
    palette, native, total = BlockIds(list(blocks), blocks), set[str](), 0
    for where, keys, files, turns in uses:
        try:
            _check_keys(keys, recipe, palette)
            for path in files:
                _check_size(keys, path, recipe)
                if (total := total + read_schematic(path).blueprint.cells.size) > MAX_TOTAL:
                    raise InputError(f"the recipe's schematics are over the limit of {MAX_TOTAL:,} blocks in all")
                texts = [text for text in model_palette(path, keys) if ":" in text]
                native.update(turn_text(text, turn // 90) for text in texts for turn in turns)
                if len(native) > MAX_STATES * MAX_PALETTE:
                    raise InputError("the recipe's schematics have more kinds of block than any world has room for")
        except InputError as error:
            raise InputError(f"{origin}: {where}: {error}") from None
    plain = recipe.model_copy(update={"life": recipe.life.model_copy(update={"blocks": blocks})})
    foreign = [text for text in sorted(native) if not is_exported_as(stand_in(text), text)]
    if len(foreign) > (room := MAX_STATES * (MAX_PALETTE - len(recipe_catalogue(plain).palette))):
        raise InputError(
            f"{origin}: the schematics have {len(foreign):,} states of blocks that only their own games know, and the "
            f"palette has room for {room:,}. Allow fewer turns, or replace some with `blocks`."
        )
    for first in range(0, len(foreign), MAX_STATES):
        stand_ins = {text: stand_in(text) for text in foreign[first : first + MAX_STATES]}
        blocks = blocks | {
            f"{FOREIGN}{first // MAX_STATES + 1}": Block(kind="built", fallback="stone", native=stand_ins)
        }
    return recipe.model_copy(update={"life": recipe.life.model_copy(update={"blocks": blocks})})
