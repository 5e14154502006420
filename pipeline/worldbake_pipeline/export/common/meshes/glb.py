"""Writing a binary glTF file. Its arrays go to disk as they are added, and only the document stays in memory."""

import json
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import xxhash

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array

LARGEST_FILE = 2**32 - 1
COMPONENT_TYPES = {"uint16": 5123, "uint32": 5125, "float32": 5126}
VERTICES, INDICES = 34962, 34963
CLAMPED = {"wrapS": 33071, "wrapT": 33071}
# glTF's colours are linear, and ours are sRGB bytes.
LINEAR = ((np.arange(256) / 255 + 0.055) / 1.055) ** 2.4

Entry = dict[str, Any]


class Primitive(NamedTuple):
    arrays: dict[str, Array]  # attributes, and "indices"
    material: Entry
    picture: bytes | None = None  # a PNG, for the material's colour


def matte_material(name: str, colour: Sequence[int] | None = None) -> Entry:
    """A rough material, of an sRGB colour or white."""
    factor = {} if colour is None else {"baseColorFactor": [*LINEAR[list(colour)].round(4).tolist(), 1]}
    return {"name": name, "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 1, **factor}}


class Glb:
    def __init__(self, name: str, binary: IO[bytes]) -> None:
        self._name, self._binary, self._shared = name, binary, dict[bytes, int]()
        self.document: Entry = {"asset": {"version": "2.0", "generator": "worldbake"}, "scene": 0}
        self.roots: list[int] = []

    def add(self, table: str, entry: Entry) -> int:
        self.document.setdefault(table, []).append(entry)
        return len(self.document[table]) - 1

    def _add_shared(self, table: str, entry: Entry) -> int:
        key = xxhash.xxh3_128_digest(json.dumps([table, entry]).encode())
        if key not in self._shared:
            self._shared[key] = self.add(table, entry)
        return self._shared[key]

    def _view(self, data: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": self._binary.tell(), "byteLength": len(data)}
        self._binary.write(data + bytes(-len(data) % 4))
        self.check_size(self._binary.tell())
        return self.add("bufferViews", view | ({"target": target} if target else {}))

    def check_size(self, length: int) -> None:
        if length > LARGEST_FILE:
            raise InputError(f"{self._name}: passes glTF's 4 GiB. Raise max_error or step, or export a window.")

    def accessor(self, name: str, values: Array, target: int | None = None) -> int:
        data = values.astype(values.dtype.newbyteorder("<")).tobytes()
        key = xxhash.xxh3_128_digest(data) if name == "indices" else None  # most grids share their indices
        if key in self._shared:
            return self._shared[key]
        accessor: Entry = {
            "bufferView": self._view(data, target),
            "componentType": COMPONENT_TYPES[values.dtype.name],
            "count": len(values),
            "type": f"VEC{values.shape[1]}" if values.ndim > 1 else "SCALAR",
        }
        if name == "POSITION":
            accessor["min"], accessor["max"] = ([float(end(axis)) for axis in values.T] for end in (np.min, np.max))
        index = self.add("accessors", accessor | ({"normalized": True} if name == "COLOR_0" else {}))
        if key:
            self._shared[key] = index
        return index

    def _material(self, material: Entry, picture: bytes | None) -> int:
        if picture:
            if (key := xxhash.xxh3_128_digest(picture)) not in self._shared:
                image = {"name": f"{material['name']}_colour", "mimeType": "image/png"}
                source = self.add("images", image | {"bufferView": self._view(picture)})
                sampler = self._add_shared("samplers", CLAMPED)
                self._shared[key] = self.add("textures", {"source": source, "sampler": sampler})
            surface = material["pbrMetallicRoughness"] | {"baseColorTexture": {"index": self._shared[key]}}
            material = material | {"pbrMetallicRoughness": surface}
        return self._add_shared("materials", material)

    def primitive(self, part: Primitive) -> Entry:
        attributes = {
            name: self.accessor(name, values, INDICES if name == "indices" else VERTICES)
            for name, values in part.arrays.items()
        }
        indices = attributes.pop("indices")
        return {"attributes": attributes, "indices": indices, "material": self._material(part.material, part.picture)}

    def mesh(self, name: str, parts: Sequence[Primitive]) -> int:
        return self.add("meshes", {"name": name, "primitives": [self.primitive(part) for part in parts]})

    def show(self, name: str, mesh: int, **keys: Any) -> None:
        """Add a node to the scene."""
        for extension in keys.get("extensions", ()):
            self.document["extensionsUsed"] = sorted({extension, *self.document.get("extensionsUsed", ())})
        self.roots.append(self.add("nodes", {"name": name, "mesh": mesh, **keys}))


@contextmanager
def glb_file(path: Path) -> Iterator[Glb]:
    """Yield a builder, and write the file when the block ends, unless its scene is empty."""
    with tempfile.TemporaryFile(dir=path.parent) as binary:
        yield (glb := Glb(path.name, binary))
        if not glb.roots:
            return
        length = binary.tell()
        document = glb.document | {"scenes": [{"nodes": glb.roots}], "buffers": [{"byteLength": length}]}
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        glb.check_size(total := 28 + len(text) + length)
        with path.open("wb") as file:
            file.write(struct.pack("<4sIII4s", b"glTF", 2, total, len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", length, b"BIN\0"))
            binary.seek(0)
            shutil.copyfileobj(binary, file)
