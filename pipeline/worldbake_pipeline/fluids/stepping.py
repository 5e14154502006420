"""The two stepping methods of a running host: the gravity sweep, and snapshot ticks."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.fluids.rule import INTERVAL, UP, Rules, distinct, pack_keys, unpack_keys
from worldbake_pipeline.fluids.volume import NO_KEYS, Moves, Volume
from worldbake_pipeline.store.format.layers import CHUNK

# Default limits: cells in the queue, changes in a sweep, and cells decided in a tick.
CAPACITY, MAX_CHANGES, BUDGET = 1 << 18, 2048, 4096
CHUNK_CELLS = np.sort(pack_keys(*np.indices((CHUNK,) * 3)).ravel())


def _chunk_corners(keys: Array) -> list[int]:
    return distinct(pack_keys(*(axis & -CHUNK for axis in unpack_keys(keys)))).tolist()


def _fair_shares(wanted: list[int], budget: int, first: int) -> list[int]:
    """Split `budget` equally among the fluids, giving none more than it wants.

    Unused shares go to the other fluids. A remainder is dealt round-robin, starting with the fluid `first`.
    """
    shares, order = [0] * len(wanted), [(first + step) % len(wanted) for step in range(len(wanted))]
    while budget and (unfilled := [fluid for fluid in order if shares[fluid] < wanted[fluid]]):
        each = max(budget // len(unfilled), 1)
        for fluid in unfilled:
            given = min(each, wanted[fluid] - shares[fluid], budget)
            shares[fluid], budget = shares[fluid] + given, budget - given
    return shares


class Stepper:
    """A FIFO queue of restless cells for each fluid, all of equal capacity.

    When a queue overflows, the cell's chunk is recorded instead, and is rescanned once there is space.
    """

    def __init__(self, volume: Volume, rules: Rules, capacity: int) -> None:
        self._volume, self._rules = volume, rules
        self._capacity = max(capacity // len(rules.flows), 1)
        self.clock = 0
        self._next_fluid = 0
        self.clear()

    def clear(self) -> None:
        fluids = range(len(self._rules.flows))
        self.waiting = NO_KEYS  # cells that need a chunk which is not loaded
        self._queues = [NO_KEYS for _ in fluids]
        self._overflow: list[dict[int, None]] = [{} for _ in fluids]
        self._due = [0 for _ in fluids]  # how many at the head of each queue have had their interval

    @property
    def queued(self) -> int:
        return sum(map(len, self._queues))

    @property
    def busy(self) -> bool:
        """Whether anything can change without another chunk."""
        return bool(self.queued or any(self._overflow))

    def pending(self) -> Array:
        """The keys of all the cells that may yet change."""
        found = [self.waiting, *self._queues]
        for corner in {corner for corners in self._overflow for corner in corners}:
            moves, waiting = self._volume.propose(self._rules, corner + CHUNK_CELLS)
            found += [moves.keys, waiting]
        return distinct(*found)

    def wake(self, *keys: Array) -> None:
        """Queue those of the cells that the rule would change, and remember those that wait for a chunk."""
        moves, waiting = self._volume.propose(self._rules, distinct(*keys))
        self.waiting = distinct(self.waiting, waiting) if len(waiting) else self.waiting
        moves = moves.where(np.argsort(moves.old == moves.new, kind="stable"))  # waiting reactions go last
        for fluid in distinct(moves.fluids).tolist():
            queue, fresh = self._queues[fluid], moves.keys[moves.fluids == fluid]
            fresh, space = fresh[~np.isin(fresh, queue, assume_unique=True)], self._capacity - len(queue)
            self._queues[fluid] = np.concatenate([queue, fresh[:space]])
            self._overflow[fluid].update(dict.fromkeys(_chunk_corners(fresh[space:])))

    def retry(self) -> None:
        """Wake the cells that were waiting for a chunk. Call it when one has arrived."""
        waiting, self.waiting = self.waiting, NO_KEYS
        self.wake(waiting)

    def _refill(self, fluid: int) -> None:
        for corner in list(self._overflow[fluid]):
            if len(self._queues[fluid]) > self._capacity // 2:
                break
            del self._overflow[fluid][corner]
            self.wake(corner + CHUNK_CELLS)

    def _around(self, moves: Moves) -> Array:
        return moves.keys + self._rules.wakes[:, None]

    def tick(self, budget: int) -> Array:
        """Advance the clock, decide up to `budget` due cells from one snapshot, and return the changed keys."""
        self.clock += 1
        for fluid in np.flatnonzero(self.clock % self._rules.flows[:, INTERVAL] == 0).tolist():
            self._refill(fluid)
            self._due[fluid] = len(self._queues[fluid])
        if not (running := np.array(self._due) > 0).any():
            return NO_KEYS
        due_fluids = np.flatnonzero(running)
        first = int(due_fluids[np.searchsorted(due_fluids, self._next_fluid) % len(due_fluids)])
        batch, self._next_fluid = [], first + 1
        for fluid, share in enumerate(_fair_shares(self._due, budget, first)):
            batch.append(self._queues[fluid][:share])
            self._queues[fluid], self._due[fluid] = self._queues[fluid][share:], self._due[fluid] - share
        moves, waiting = self._volume.propose(self._rules, distinct(*batch))
        made = self._volume.apply(self._rules, moves.winners(running[moves.fluids]))
        self.wake(self._around(made), moves.keys, waiting)
        return made.keys

    def sweep(self, max_changes: int) -> Array:
        """Step every fluid once, a level at a time from the top, and return the keys of the cells that changed."""
        for fluid in range(len(self._queues)):
            self._refill(fluid)
        cells, falling, changed, woken = distinct(*self._queues), NO_KEYS, [NO_KEYS], []
        self._queues, self._due = [NO_KEYS for _ in self._queues], [0 for _ in self._due]
        while max_changes and (len(cells) or len(falling)):
            heights = unpack_keys(cells)[1]
            level = heights == (unpack_keys(falling[0])[1] if len(falling) else heights.max())
            moves, waiting = self._volume.propose(self._rules, distinct(cells[level], falling))
            made = moves.winners().where(slice(max_changes))
            applied = self._volume.apply(self._rules, made)
            changed.append(applied.keys)
            woken += [self._around(applied), moves.keys, waiting]
            cells, falling = cells[~level], made.keys[unpack_keys(made.keys)[1] > 0] - UP
            max_changes -= len(made.keys)
        self.wake(cells, *woken)
        return np.concatenate(changed)
