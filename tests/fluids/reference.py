"""The fluid rule, written plainly and slowly. It shares no code with the engine."""

import itertools

import numpy as np

SIDES = [(0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0)]
FACES = [*SIDES, (1, 0, 0), (-1, 0, 0)]


def dense_step(blocks, meta, block, loss=1, max_loss=7, plants=()):
    """One step of one fluid over whole [y, z, x] arrays. Everything outside them is solid. `plants` are block ids."""
    if len(plants):
        standing = np.isin(blocks, plants)
        after, meta = dense_step(blocks * ~standing, meta, block, loss, max_loss)
        washed = standing & (meta > 0)
        for y in range(1, len(blocks)):
            washed[y] |= standing[y] & washed[y - 1]
        return np.where(standing & ~washed, blocks, after), meta
    padded, levels = np.pad(blocks, 1, constant_values=255), np.pad(meta, 1).astype(np.int8)
    fluid = padded == block
    levels *= fluid
    middle, under = levels[1:-1], levels[:-2]
    spreads = ((padded[:-2] != 0) & ~fluid[:-2]) | ((middle == 8) & (under == 8))
    offers = middle * spreads
    best = np.maximum.reduce([offers[:, 1:-1, :-2], offers[:, 1:-1, 2:], offers[:, :-2, 1:-1], offers[:, 2:, 1:-1]])
    level = np.where(fluid[2:, 1:-1, 1:-1], np.int8(7), (best - loss) * (best - loss >= 8 - max_loss)).astype(np.uint8)
    free = (blocks == 0) | ((blocks == block) & (meta != 8))
    return np.where(free, (level > 0) * np.uint8(block), blocks), np.where(free, level, meta)


def dense_rest(blocks, meta, *fluid):
    while not np.array_equal((following := dense_step(blocks, meta, *fluid))[1], meta):
        blocks, meta = following
    return blocks, meta


class CellByCell:
    """Any number of fluids, with renewal and reactions, a cell at a time."""

    def __init__(self, blocks, meta, catalogue):
        self.blocks, self.meta, self.palette, self.fluids = (
            blocks.copy(),
            meta.copy(),
            catalogue.palette,
            catalogue.fluids,
        )
        self.plants = [catalogue.palette.index(name) for name in catalogue.plants]

    def at(self, cell, offset=(0, 0, 0)):
        cell = tuple(a + b for a, b in zip(cell, offset, strict=True))
        if all(0 <= value < limit for value, limit in zip(cell, self.blocks.shape, strict=True)):
            return "air" if self.blocks[cell] in self.plants else self.palette[self.blocks[cell]], int(self.meta[cell])
        return "bedrock", 0

    def meets(self, cell, state):
        name, level = self.at(cell)
        falling = level == 7 and self.at(cell, (1, 0, 0))[0] == name
        return {"any": True, "source": level == 8, "flowing": level < 8, "falling": falling}[state]

    def contacts(self, cell):
        """(order, owner's cell, other cell, result) of each reaction that involves this cell."""
        for face in FACES:
            neighbour = tuple(a + b for a, b in zip(cell, face, strict=True))
            for owner, other in ((cell, neighbour), (neighbour, cell)):
                name = self.at(owner)[0]
                for rule in self.fluids[name].reactions if name in self.fluids else ():
                    touches = self.at(other)[0] == rule.other
                    if touches and self.meets(owner, rule.self_state) and self.meets(other, rule.other_state):
                        yield (-rule.priority, name, rule.id), owner, other, rule.result

    def flow(self, cell, name):
        flow, below = self.fluids[name].flow, self.at(cell, (-1, 0, 0))
        sides = [(self.at(cell, side), self.at(cell, (-1, *side[1:]))) for side in SIDES]
        supported = below == (name, 8) or below[0] not in ("air", *self.fluids)
        if flow.renewal and supported and sum(side == (name, 8) for side, _ in sides) >= flow.renewal:
            return name, 8
        if self.at(cell, (1, 0, 0))[0] == name:
            return name, 7
        spreading = [
            side[1]
            for side, under in sides
            if side[0] == name and (under[0] not in ("air", name) or side == under == (name, 8))
        ]
        level = max(spreading, default=0) - flow.loss
        return (name, level) if level >= 8 - flow.max_loss else ("air", 0)

    def decide(self, cell, due):
        name, level = here = self.at(cell)
        if name == "air":
            return next((new for fluid in sorted(due) if (new := self.flow(cell, fluid))[1]), here)
        if name not in due:
            return here
        if (contacts := sorted(self.contacts(cell))) and contacts[0][1] == cell:
            order, _, _, result = contacts[0]
            free = any(min(self.contacts(other))[0] == order for rank, _, other, _ in contacts if rank == order)
            return (result, 0) if free else here
        return here if level == 8 else self.flow(cell, name)

    def changes(self, due):
        wet = map(tuple, np.argwhere(self.meta).tolist())
        near = {(y + a, z + b, x + c) for y, z, x in wet for a, b, c in [(0, 0, 0), *FACES]}
        return {cell: new for cell in near if (new := self.decide(cell, due)) != self.at(cell)}

    def run(self):
        for tick in itertools.count(1):
            if due := [name for name, fluid in self.fluids.items() if tick % fluid.flow.interval == 0]:
                if not (changes := self.changes(due)) and not self.changes(self.fluids):
                    return self.blocks, self.meta
                washed = [cell for cell in changes if self.blocks[cell] in self.plants]
                for cell, (name, level) in changes.items():
                    self.blocks[cell], self.meta[cell] = self.palette.index(name), level
                for y, z, x in washed:
                    while (y := y + 1) < len(self.blocks) and self.blocks[y, z, x] in self.plants:
                        self.blocks[y, z, x] = 0
