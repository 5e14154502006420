"""Boxes of a world's voxels, translated to a host's own numbering."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.intrinsics import put_word, word_at
from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.export.common.variants import block_variants
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.store.format.layers import BLOCK_STATE, CHUNK, VOXELS
from worldbake_pipeline.store.reading.chunk_batches import ChunkColumns, first_occurrences
from worldbake_pipeline.store.reading.world import World, regions_of
from worldbake_pipeline.voxels.blocks import BLOCK_IDS, LEVELS, SOURCE

State = TypeVar("State", bound=Hashable)
HOST_STATES = 256  # the length of a table that a host's number indexes. That is one byte, and is not a block id.
UNMAPPED = HOST_STATES - 1
VARYING = UNMAPPED - 1  # stands for a block whose variants are looked up one voxel at a time
ROW_WORDS = CHUNK // 8
RUN = 128  # voxels that are searched together
NO_VARIANTS = np.empty((0, 4), np.int64)


class HostVariants(NamedTuple):
    """Both arrays are indexed as `BlockVariants.listed` is."""

    numbers: Array  # uint8: the number that a box holds for each, or UNMAPPED
    reported: Array  # bool: whether the host has more to write for it than that number


@kernel
def _translate(blocks: Array, meta: Array, pairs: Array, table: Array, out: Array) -> Array:
    """Fill a row of `out` with host numbers for each of the `pairs` of rows. Return the highest in each.

    The voxels are viewed as uint64. Most such words equal the one in the row before, and need not be looked up.
    """
    flat, highest, eight, mask = table.reshape(-1), np.zeros(len(out), np.uint8), np.uint64(8), np.uint64(BLOCK_IDS - 1)
    for index in range(len(out)):
        words, levels, into = blocks[pairs[index] // len(meta)], meta[pairs[index] % len(meta)], out[index]
        most = np.uint8(0)
        for x in range(np.uint64(ROW_WORDS)):
            word, level, states = ~words[x], np.uint64(0), np.uint64(0)
            for row in range(np.uint64(CHUNK * CHUNK)):
                place = row * np.uint64(ROW_WORDS) + x
                if words[place] != word or levels[place] != level:
                    word, level, states = words[place], levels[place], np.uint64(0)
                    for shift in range(eight):
                        block, depth = word >> shift * eight & mask, level >> shift * eight & np.uint64(LEVELS - 1)
                        state = flat[block * np.uint64(LEVELS) + depth]
                        states, most = states | np.uint64(state) << shift * eight, max(most, state)
                into[place] = states
        highest[index] = most
    return highest


@kernel
def _copy_chunks(chunks: Array, rows: Array, part: tuple[int, int, int, int], box: Array, z0: int, x0: int) -> None:
    """Copy the window `part` of one level of chunks into `box` at (z0, x0), up to the box's top.

    `rows` is [cz, cx], and says which of the flat `chunks` lies there.
    """
    source, target, (west, north, width, depth) = chunks.reshape(-1), box.reshape(-1), part
    for y in range(min(CHUNK, len(box))):
        for z in range(north, north + depth):
            line = (y * box.shape[1] + z0 + z - north) * box.shape[2] + x0 - west
            for cx in range(rows.shape[1]):
                first, end = max(west - cx * CHUNK, 0), min(west + width - cx * CHUNK, CHUNK)
                start = rows[z // CHUNK, cx] * chunks.shape[1] + (y * CHUNK + z % CHUNK) * CHUNK
                into = line + cx * CHUNK
                if (end - first) % 8:
                    for x in range(first, end):
                        target[np.uint64(into + x)] = source[np.uint64(start + x)]
                    continue
                for word in range(first, first + CHUNK, 8):
                    if word < end:
                        put_word(target, into + word, word_at(source, start + word))


@kernel
def _find_varying(numbers: Array, rows: Array, highest: Array) -> Array:
    """Int64 [voxels, 2]: the column and the place in its chunk of each `VARYING` voxel.

    `rows` has each column's row of `numbers`, and `highest` is from `_translate`.
    """
    found, varying = [0][:0], np.uint8(VARYING)
    for column in range(len(rows)):
        chunk = numbers[rows[column]]
        for start in range(0, CHUNK**3 if highest[rows[column]] >= varying else 0, RUN):
            run, has_any = chunk[start : start + RUN], False
            for step in range(RUN):
                has_any |= run[step] == varying
            for step in range(RUN if has_any else 0):
                if run[step] == varying:
                    found.extend((column, start + step))
    return np.array(found, np.int64).reshape(-1, 2)


def number_states(states: Iterable[State]) -> dict[State, int]:
    """Consecutive numbers for the distinct states, in order."""
    numbers = {state: index for index, state in enumerate(dict.fromkeys(states))}
    if len(numbers) > VARYING:
        raise InputError(f"mapping: gives {len(numbers)} different blocks and levels, and the limit is {VARYING}")
    return numbers


class HostVoxels:
    """`translate` gives the host's number for a block's lower-case name and its water_meta, or None.

    With `variants`, a dry voxel takes its variant's number. Chunks are inflated outside h5py's global lock, and threads
    may share this.
    """

    def __init__(
        self, world: World, host: str, translate: Callable[[str, int], int | None], variants: HostVariants | None = None
    ) -> None:
        self._world, self._host, self._reader = world, host, regions_of(world).voxels
        self._table = np.full((BLOCK_IDS, LEVELS), UNMAPPED, np.uint8)
        for block, name in enumerate(world.palette):
            for meta in range(SOURCE + 1):
                self._table[block, meta] = UNMAPPED if (state := translate(name.lower(), meta)) is None else state
        self._variants, self._ours = variants, block_variants(world.manifest)
        if variants:
            blocks = np.array([variant.block for variant in self._ours.listed])
            self._table[blocks[variants.reported | (variants.numbers != self._table[blocks, 0])], 0] = VARYING

    def _columns(self, layer: str, window: Window) -> ChunkColumns:
        chunks = window.reduced(CHUNK)
        cz, cx = np.indices(chunks.shape).reshape(2, -1)
        return ChunkColumns(self._reader, layer, np.column_stack([chunks.x + cx, chunks.z + cz]))

    def ceiling(self, window: Window) -> int:
        """A multiple of 32 at and above which the window holds only air."""
        return CHUNK * max(self._columns("blocks", window).tall, 1)

    def _vary(self, box: Array, area: Window, window: Window, found: Sequence[Array]) -> Array:
        """Put the variants' numbers in a box. `found` has the y, z, x, block and state of its `VARYING` voxels."""
        assert self._variants
        cells = np.concatenate(found, axis=1)
        y, z, x, blocks, states = cells[:, window.holds(cells[2], cells[1]) & (cells[0] < len(box))]
        variants = self._ours.find(self._world, x, y, z, blocks, states)
        box[y, z - area.z, x - area.x] = self._variants.numbers[variants]
        return np.column_stack([y, z - area.z, x - area.x, variants])[self._variants.reported[variants]]

    def fill(self, window: Window, box: Array, area: Window) -> Array:
        """Fill a window of `box`, which is contiguous [y, z, x] over `area`, from y = 0 to any height.

        Only a block that occurs needs a mapping. Returns the y, z and x in the box, and the variant, of each voxel
        whose variant is `reported`: int64 [voxels, 4].
        """
        if box.shape[1:] != area.shape or window.clipped(area) != window:
            raise ValueError(f"a box of {box.shape} over {area} does not hold {window}")
        suspect, layers = False, [self._columns(layer, window) for layer in VOXELS]
        block_states = functools.cache(lambda: self._columns(BLOCK_STATE, window))
        part, chunks, found = (
            (window.x % CHUNK, window.z % CHUNK, window.width, window.depth),
            window.reduced(CHUNK),
            [],
        )
        for y in range(0, len(box), CHUNK):
            (blocks, block_rows), (meta, meta_rows) = (layer.level(y // CHUNK) for layer in layers)
            firsts, rows = first_occurrences(pairs := block_rows * len(meta) + meta_rows)
            numbers = np.empty((len(firsts), blocks.shape[1]), np.uint8)
            highest = _translate(blocks.view("u8"), meta.view("u8"), pairs[firsts], self._table, numbers.view("u8"))
            suspect |= (most := max(highest.tolist())) == UNMAPPED
            _copy_chunks(numbers, rows.reshape(chunks.shape), part, box[y:], window.z - area.z, window.x - area.x)
            if self._variants and most >= VARYING:
                column, at = _find_varying(numbers, rows, highest).T
                states, state_rows = block_states().level(y // CHUNK)
                z, x = (chunks.z + column // chunks.width) * CHUNK, (chunks.x + column % chunks.width) * CHUNK
                place = y + at // CHUNK**2, z + at // CHUNK % CHUNK, x + at % CHUNK
                found.append(np.stack([*place, blocks[block_rows[column], at], states[state_rows[column], at]]))
        reported = self._vary(box, area, window, found) if found else NO_VARIANTS
        suspect |= bool(found and self._variants and self._variants.numbers.max() == UNMAPPED)
        if suspect and (out := box[:, *window.within(area)]).max() == UNMAPPED:
            y, z, x = (np.unravel_index(out.argmax(), out.shape) + np.array([0, window.z, window.x])).tolist()
            name = self._world.palette[self._world.read("blocks", x, z, 1, 1)[y, 0, 0]]
            raise InputError(
                f"mapping: blocks.{name}: {self._host} has no mapping for this block, which is at "
                f"x={x}, y={y}, z={z}. Add it under [blocks] in a mapping file."
            )
        return reported
