"""Nodes' metadata: the loot in chests, and the mobs of spawners.

The field `worldbake` lists the items that we put in. While the inventory still matches it, the node is ours, and an
update may move or remove it. Once it differs, the node is a player's.
"""

import struct
from typing import NamedTuple

import numpy as np

from worldbake_pipeline.export.common.markers import block_markers
from worldbake_pipeline.export.luanti.games import LuantiMapping
from worldbake_pipeline.export.luanti.layout import Position
from worldbake_pipeline.export.luanti.mapblocks import SIDE
from worldbake_pipeline.export.luanti.played.played_blocks import STOCKED, NodeMetadata, stock_list
from worldbake_pipeline.export.luanti.played.played_map import block_key
from worldbake_pipeline.export.luanti.terrain import LuantiTerrain
from worldbake_pipeline.grids.randomness import subkey
from worldbake_pipeline.grids.window import Window

STACKS = 4, 8  # in a chest, least and most
MOB = "worldbake_mob"  # the field from which the mod sets up a spawner


class NodeContents(NamedTuple):
    position: Position
    node: str
    fields: dict[str, str]
    items: list[str]  # each slot of its list `main`

    def serialised(self) -> bytes:
        """Its entry in a mapblock's metadata, after the node's index."""
        parts = [struct.pack(">I", len(self.fields))]
        for name, value in self.fields.items():
            key, text = name.encode(), value.encode()
            parts.append(struct.pack(">H", len(key)) + key + struct.pack(">I", len(text)) + text + b"\0")
        slots = "".join(f"Item {item}\n" if item else "Empty\n" for item in self.items)
        inventory = f"List main {len(self.items)}\nWidth 0\n{slots}EndInventoryList\n" if self.items else ""
        return b"".join(parts) + f"{inventory}EndInventory\n".encode()


def _roll_loot(mapping: LuantiMapping, table: str, key: int) -> list[str]:
    """Each stack is of a different line of the table, and lies in a slot of its own."""
    slots, random = [""] * mapping.chest_slots, np.random.default_rng(key)
    if rows := mapping.loot.get(table) or mapping.loot.get("house"):
        weights, count = np.array([weight for _, weight, _ in rows]), random.integers(*STACKS, endpoint=True)
        chosen = random.choice(len(rows), min(int(count), len(rows), len(slots)), False, weights / weights.sum())
        for row, slot in zip(chosen, random.permutation(len(slots)), strict=False):
            item, _, most = rows[row]
            amount = random.integers(-(-most // 3), most, endpoint=True)
            slots[slot] = f"{item} {amount}" if amount > 1 else item
    return slots


def node_contents(terrain: LuantiTerrain, area: Window) -> list[NodeContents]:
    """Those in an area's land. A block that the mapping gives no chest or spawner of its own has none."""
    mapping, found = terrain.mapping, []
    for marker in block_markers(terrain.world, area.clipped(terrain.layout.window)):
        position = terrain.layout.place(marker["x"], marker["y"], marker["z"])
        node, value = terrain.nodes.blocks.get(marker["block"], ""), marker["value"]
        if marker["kind"] == "loot" and node in mapping.containers:
            key = subkey(terrain.world.recipe.get("seed", 0), "loot {x} {y} {z}".format(**marker))
            items = _roll_loot(mapping, value, key)
            found.append(NodeContents(position, node, {STOCKED: stock_list(items)}, items))
        elif marker["kind"] == "spawner" and value in mapping.mobs:
            found.append(NodeContents(position, node, {STOCKED: stock_list([]), MOB: mapping.mobs[value]}, []))
    return found


def metadata_by_mapblock(terrain: LuantiTerrain, area: Window) -> dict[int, tuple[NodeMetadata, ...]]:
    """`node_contents` as mapblocks hold it, by their keys."""
    blocks = dict[int, tuple[NodeMetadata, ...]]()
    for one in node_contents(terrain, area):
        (west, x), (bottom, y), (south, z) = (divmod(value, SIDE) for value in one.position)
        key, entry = (
            int(block_key(west, bottom, south)),
            NodeMetadata((z * SIDE + y) * SIDE + x, one.serialised(), True),
        )
        blocks[key] = (*blocks.get(key, ()), entry)
    return blocks
