"""What a client needs in order to draw every state of a world's blocks, and to walk among them."""

from pydantic import BaseModel, Field

from worldbake_pipeline.recipe.life_definitions import Shape
from worldbake_pipeline.store.format.manifest import Manifest
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.voxels.shapes import JOINING, WAYS, Cuboid, joins, shape_boxes


class StateLook(BaseModel):
    name: str = Field(description="As an edit takes it.", examples=["chest[facing=east]"])
    colour: tuple[int, int, int]
    shape: Shape
    passable: bool = Field(description="Whether a player gets through it, if need be by opening it.")
    boxes: int = Field(
        description="An index into `boxes`. For a block that `joins` any, add 1 if it joins its neighbour to the "
        "north, 2 for the east, 4 for the south and 8 for the west."
    )


class BlockLook(BaseModel):
    states: list[StateLook] = Field(description="Indexed by the values of the layer `block_state`.")
    joins: list[int] = Field(description="The blocks that a fence, a wall or a pane reaches out to.")


class BlockLooks(BaseModel):
    blocks: list[BlockLook] = Field(description="Indexed by the values of the layer `blocks`.")
    boxes: list[list[Cuboid]] = Field(description="Lists of boxes, each the lowest x, y and z and then the highest.")


def block_looks(manifest: Manifest) -> BlockLooks:
    """A block of a game's own looks like its stand-in."""
    table, looks, firsts = block_table(manifest), BlockLooks(blocks=[], boxes=[]), dict[object, int]()
    blocks, palette = list(table.blocks.values()), table.palette
    for number, block in enumerate(blocks):
        is_joining, states = block.shape in JOINING and not block.native, []
        seen = map(palette.find, block.native.values()) if block.native else []
        for state, (other, like) in enumerate([*seen] or [(number, state) for state in range(len(block.properties))]):
            drawn = blocks[other]
            ways = tuple(tuple(shape_boxes(drawn, like, sides)) for sides in range(WAYS if is_joining else 1))
            if ways not in firsts:
                firsts[ways] = len(looks.boxes)
                looks.boxes += map(list, ways)
            name, colour = palette.text(number, state), drawn.colour_of(like)
            states.append(
                StateLook(name=name, colour=colour, shape=drawn.shape, passable=drawn.is_passable, boxes=firsts[ways])
            )
        joined = [other for other in range(len(blocks)) if is_joining and joins(block.shape, blocks[other])]
        looks.blocks.append(BlockLook(states=states, joins=joined))
    return looks
