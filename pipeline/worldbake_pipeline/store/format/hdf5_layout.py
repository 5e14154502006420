"""Laying out an HDF5 file of numeric datasets without h5py, for the files that every region and tile writes.

h5py takes a call under its global lock for each of a region's thousands of chunks. This writes the structures that
HDF5 1.10 would, as its File Format Specification (version 3) names them, so h5py reads and patches the result.
"""

import functools
import itertools
import math
import struct
from collections.abc import Callable, Mapping
from typing import Any

import h5py
import numpy as np

from worldbake_pipeline.base.jit import Array, kernel
from worldbake_pipeline.store.format.compression import LEVEL, Packed

SUPERBLOCK, CHECKSUM = struct.Struct("<8s4B4Q"), bytes(4)
HEADER, HEADER_SIGNATURE, MESSAGE = struct.Struct("<6sI"), b"OHDR\x02\x02", struct.Struct("<BHB")  # of an object
INDEX_HEADER, INDEX_SIGNATURE, INDEX_BLOCK = struct.Struct("<6sBBQQ"), b"FAHD\x00\x01", struct.Struct("<4sBBQ")
NOWHERE = 2**64 - 1  # the undefined address
# The types of an object header's messages.
DATASPACE, LINK_INFO, DATATYPE, FILL, LINK, LAYOUT, GROUP_INFO, FILTERS, ATTRIBUTE = 1, 2, 3, 5, 6, 8, 10, 11, 12
ATTRIBUTE_INFO = 21
COMPACT = struct.pack("<BBQQ", 0, 0, NOWHERE, NOWHERE)  # says that links or attributes are in the header itself
DEFLATE, SHUFFLE = 1, 2
CONTIGUOUS, CHUNKED, FIXED_ARRAY = 1, 2, 3
ZEROS_ON_FIRST_WRITE, ZEROS_BY_CHUNK = b"\x03\x0a", b"\x03\x0b"  # fill messages
PAGE_BITS = 10  # a chunk index has pages of 1,024 entries
MIXING, FINISHING = (4, 6, 8, 16, 19, 4), (14, 11, 25, 16, 4, 14, 24)  # lookup3's rotations
LOW, ROUND = 0xFFFFFFFF, 12

Message = tuple[int, bytes]
Tree = dict[str, Any]  # a group: by name, a dataset or a further group


@kernel
def _lookup3(words: Array, sizes: Array, out: Array) -> None:
    """Jenkins's checksum of each of some texts of `sizes` bytes. Each is padded with zeros to rounds of three words."""
    at = 0
    for number in range(len(sizes)):
        a = b = c = 0xDEADBEEF + sizes[number]
        for left in range(sizes[number], 0, -ROUND):
            a, b, c, at = a + words[at] & LOW, b + words[at + 1] & LOW, c + words[at + 2] & LOW, at + 3
            if left > ROUND:
                for bits in MIXING:
                    a, b, c = b, c + b & LOW, (a - c ^ (c << bits | c >> 32 - bits)) & LOW
        for bits in FINISHING:
            a, b, c = b, (c ^ b) - (b << bits | b >> 32 - bits) & LOW, a
        out[number] = b


def _checksums(texts: list[bytes]) -> list[bytes]:
    words = np.frombuffer(b"".join([text + bytes(-len(text) % ROUND) for text in texts]), "<u4")
    _lookup3(words, np.array([len(text) for text in texts], np.int64), out := np.empty(len(texts), "<u4"))
    return list(out.view("V4").tolist())


@functools.cache
def _datatype(dtype: np.dtype[Any]) -> bytes:
    """HDF5's own encoding of a type is the message, after two bytes of its own."""
    assert not dtype.hasobject
    return bytes(h5py.h5t.py_create(dtype, logical=True).encode()[2:])


def _dataspace(shape: tuple[int, ...], largest: tuple[int, ...]) -> bytes:
    return struct.pack(f"<4B{2 * len(shape)}Q", 2, len(shape), bool(shape), bool(shape), *shape, *largest)


def _attribute(name: str, value: int) -> bytes:
    parts = name.encode() + b"\0", _datatype(np.dtype("<i8")), _dataspace((), ())
    return struct.pack("<BB3HB", 3, 0, *map(len, parts), 0) + b"".join(parts) + struct.pack("<q", value)


class _Layout:
    """A file's parts so far. Each method adds some, and returns the address by which others refer to them."""

    def __init__(self) -> None:
        self.parts, self.size = list[bytes](), 0
        self.checked_parts = list[int]()  # the numbers of those that a checksum follows

    def add(self, parts: list[bytes], size: int) -> int:
        self.parts += parts
        self.size += size
        return self.size - size

    def checked(self, content: bytes) -> int:
        self.checked_parts.append(len(self.parts))
        return self.add([content, CHECKSUM], len(content) + len(CHECKSUM))

    def header(self, messages: list[Message]) -> int:
        body = b"".join([MESSAGE.pack(kind, len(content), 0) + content for kind, content in messages])
        return self.checked(HEADER.pack(HEADER_SIGNATURE, len(body)) + body)

    def chunks(self, packed: Packed, largest: tuple[int, ...]) -> int:
        """The streams in the order of their offsets, and the fixed array that indexes them."""
        counts = [-(-side // chunk) for side, chunk in zip(largest, packed.chunk_shape, strict=True)]
        offsets = np.fromiter(itertools.chain.from_iterable(packed.chunks), np.int64).reshape(-1, len(counts))
        numbers = np.ravel_multi_index(tuple((offsets // packed.chunk_shape).T), counts)
        order, streams = numbers.argsort(), list(packed.chunks.values())
        streams = [streams[index] for index in order.tolist()]
        sizes = np.fromiter(map(len, streams), np.int64, len(streams))
        # An entry is an address, a size in a byte more than a raw chunk's needs, and four bytes of skipped filters.
        width = 8 + 1 + ((math.prod(packed.chunk_shape) * packed.dtype.itemsize).bit_length() + 7) // 8 + 4
        entries = np.zeros((total := math.prod(counts), 3), "<i8")
        entries[:, 0] = -1
        entries[numbers[order], 0] = self.add(streams, int(sizes.sum())) + sizes.cumsum() - sizes
        entries[numbers[order], 1] = sizes
        table, page = entries.view(np.uint8)[:, :width].tobytes(), width << PAGE_BITS
        following = self.size + INDEX_HEADER.size + len(CHECKSUM)
        address = self.checked(INDEX_HEADER.pack(INDEX_SIGNATURE, width, PAGE_BITS, total, following))
        block = INDEX_BLOCK.pack(b"FADB", 0, 1, address)
        if len(table) <= page:
            self.checked(block + table)
        else:
            starts = range(0, len(table), page)
            self.checked(block + np.packbits([True] * len(starts)).tobytes())  # every page is present
            for start in starts:
                self.checked(table[start : start + page])
        return address

    def dataset(self, content: Array | Packed) -> int:
        largest, size = content.shape, content.dtype.itemsize
        if isinstance(content, Packed):
            largest = tuple(map(max, content.shape, content.chunk_shape))  # HDF5 refuses a chunk larger than this
            filters = [(SHUFFLE, size)] * (size > 1) + [(DEFLATE, LEVEL)]
            pipeline = bytes([2, len(filters)]) + b"".join(struct.pack("<3HI", one, 1, 1, at) for one, at in filters)
            sides, index = (*content.chunk_shape, size), self.chunks(content, largest) if content.chunks else NOWHERE
            width = (max(sides).bit_length() + 7) // 8
            layout = bytes([4, CHUNKED, 0, len(sides), width]) + b"".join(
                one.to_bytes(width, "little") for one in sides
            )
            layout += struct.pack("<BBQ", FIXED_ARRAY, PAGE_BITS, index)
            storage = [(FILL, ZEROS_BY_CHUNK), (FILTERS, pipeline), (LAYOUT, layout)]
        else:
            address = self.add([content.tobytes()], content.nbytes) if content.size else NOWHERE
            layout = struct.pack("<BBQQ", 3, CONTIGUOUS, address, content.nbytes)
            storage = [(FILL, ZEROS_ON_FIRST_WRITE), (LAYOUT, layout)]
        space = _dataspace(content.shape, largest)
        return self.header([(DATASPACE, space), (DATATYPE, _datatype(content.dtype)), *storage])

    def group(self, members: Tree, attributes: Mapping[str, int]) -> int:
        messages = [(LINK_INFO, COMPACT), (GROUP_INFO, bytes(2)), *[(ATTRIBUTE_INFO, COMPACT)] * bool(attributes)]
        for name, member in members.items():
            address = self.group(member, {}) if isinstance(member, dict) else self.dataset(member)
            text = name.encode()
            messages.append((LINK, struct.pack(f"<BBH{len(text)}sQ", 1, 1, len(text), text, address)))
        return self.header(messages + [(ATTRIBUTE, _attribute(*pair)) for pair in attributes.items()])


def numeric_image(datasets: Mapping[str, Array | Packed], attributes: Mapping[str, int] | None = None) -> bytes:
    """As `file_image`, for datasets whose items have a fixed size, and attributes that are integers."""
    root, layout = Tree(), _Layout()
    for path, content in sorted(datasets.items()):
        *groups, name = path.split("/")
        functools.reduce(lambda group, part: group.setdefault(part, {}), groups, root)[name] = content
    layout.checked(bytes(SUPERBLOCK.size))  # which holds what is known only at the end
    address, parts = layout.group(root, attributes or {}), layout.parts
    parts[0] = SUPERBLOCK.pack(b"\x89HDF\r\n\x1a\n", 3, 8, 8, 0, 0, NOWHERE, layout.size, address)
    for number, checksum in zip(
        layout.checked_parts, _checksums([parts[n] for n in layout.checked_parts]), strict=True
    ):
        parts[number + 1] = checksum
    return b"".join(parts)


def _index_address(read: Callable[[int, int], bytes], header: int) -> int:
    signature, size = HEADER.unpack(read(header, HEADER.size))
    body, at = read(header + HEADER.size, size) if signature == HEADER_SIGNATURE else b"", 0
    while at + MESSAGE.size <= len(body):
        kind, length, _ = MESSAGE.unpack_from(body, at)
        at += MESSAGE.size + length
        if kind == LAYOUT and body[at - 10 : at - 8] == bytes([FIXED_ARRAY, PAGE_BITS]):
            return int.from_bytes(body[at - 8 : at], "little")
    return NOWHERE


def chunk_places(read: Callable[[int, int], bytes], dataset: h5py.Dataset, count: int) -> Array | None:
    """Uint64 [count, 2]: the position and length of each of a dataset's chunks, or zeros, in C order.

    `read` takes a position and a length in a verified file. None unless `numeric_image` wrote the chunks' index.
    """
    if (address := _index_address(read, h5py.h5o.get_info(dataset.id).addr)) == NOWHERE:
        return None
    signature, width, _, total, block = INDEX_HEADER.unpack(read(address, INDEX_HEADER.size))
    if (signature, total, block) != (INDEX_SIGNATURE, count, address + INDEX_HEADER.size + len(CHECKSUM)):
        return None
    pages, page, start = -(-count >> PAGE_BITS), width << PAGE_BITS, block + INDEX_BLOCK.size
    if pages > 1:
        if read(start, len(present := np.packbits([True] * pages).tobytes())) != present:
            return None
        start += len(present) + len(CHECKSUM)
    content = read(start, count * width + pages * len(CHECKSUM))
    table = b"".join(content[first : first + page] for first in range(0, len(content), page + len(CHECKSUM)))
    entries = np.zeros((count, 16), np.uint8)
    entries[:, : width - 4] = np.frombuffer(table, np.uint8, count * width).reshape(count, width)[:, :-4]
    places = entries.view("<u8")
    return places * (places[:, :1] != NOWHERE)
