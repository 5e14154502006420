"""Solids swept along a line, as triangles with flat shading."""

import numpy as np

from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.export.common.meshes.glb import Entry, Primitive

MOST_TRIANGLES = 2**16 // 3  # in a primitive, since the Unity importer reads 16-bit indices


def swept(rings: Array) -> Array:
    """[faces, 3, 3] of closed solids, from their [..., sections, corners, 3].

    Each section is convex, and its corners go anticlockwise as seen along the sweep.
    """
    back, front = rings[..., :-1, :, :], rings[..., 1:, :, :]
    next_back, next_front = np.roll(back, -1, axis=-2), np.roll(front, -1, axis=-2)
    sides = np.stack([back, front, next_back, next_back, front, next_front], axis=-2)
    fan = np.array([(0, corner, corner + 1) for corner in range(1, rings.shape[-2] - 1)])
    caps = rings[..., 0, :, :][..., fan, :], rings[..., -1, :, :][..., fan[:, ::-1], :]
    return np.vstack([faces.reshape(-1, 3, 3) for faces in (sides, *caps)])


def flat_primitives(faces: Array, material: Entry) -> list[Primitive]:
    """Faces with no area are left out."""
    normals = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
    has_area = (lengths := np.linalg.norm(normals, axis=1)) > 1e-9
    faces, normals = faces[has_area], normals[has_area] / lengths[has_area, None]
    return [
        Primitive(
            {
                "POSITION": faces[some].reshape(-1, 3).astype(np.float32),
                "NORMAL": normals[some].repeat(3, axis=0).astype(np.float32),
                "indices": np.arange(3 * len(faces[some]), dtype=np.uint16),
            },
            material,
        )
        for some in (slice(first, first + MOST_TRIANGLES) for first in range(0, len(faces), MOST_TRIANGLES))
    ]
