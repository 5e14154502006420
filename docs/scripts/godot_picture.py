"""Draws docs/pictures/godot-*.jpg: the preset `level` from the ground, in the Godot that `.ci/hosts fetch` unpacks."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from scipy import ndimage

from worldbake import bake, export
from worldbake_pipeline.export.common.engines.plants import plants_in

DOCS = Path(__file__).resolve().parents[1]
SIZE, EYES, TREES = (800, 450), 1.7, 12.0  # pixels; metres
SUNWARD = np.array([-0.73, 0.68])  # x and z


class Scout:
    """Finds where to stand. Places are x and z in cells, and metres of height."""

    def __init__(self, world):
        self.world, self.named = world, {keys.get("name"): keys for keys in world.recipe["features"]}
        self.ground, water = world.read("height"), world.read("water_surface")
        self.wet, self.surface = ~np.isnan(water), np.fmax(self.ground, water)
        plants = plants_in(world, world.manifest.window, world.manifest.window)
        covered = np.zeros_like(self.wet)
        covered[*np.rint(np.array([plants["z"], plants["x"]]) / world.cell_size).astype(int)] = True
        self.tops = self.surface + TREES * ndimage.binary_dilation(covered)
        is_level = ndimage.morphological_gradient(self.surface, 3) < world.cell_size
        self.stands = np.argwhere(is_level & ~self.wet & (self.tops == self.surface))[:, ::-1]

    def on_ground(self, x, z, above=0.0):
        return np.array([x, z, self.surface[round(z), round(x)] + above])

    def inside(self, name, margin):
        z, x = np.indices(self.ground.shape)
        return shapely.contains_xy(shapely.Polygon(self.named[name]["outline"]).buffer(margin), x, z)

    def rim_in(self, name):
        """Places along the top of a zone's cliffs, around where it has the most."""
        drop = self.ground - ndimage.minimum_filter(self.ground, 9)
        is_rim = (drop > 30) & (ndimage.maximum_filter(self.ground, 9) - self.ground < 4) & self.inside(name, -20)
        middle = np.unravel_index(ndimage.gaussian_filter(is_rim * drop, 35).argmax(), drop.shape)
        near = (cells := np.argwhere(is_rim))[np.hypot(*(cells - middle).T) < 70]
        return [self.on_ground(x, z, 5) for z, x in near[:: len(near) // 12 + 1]]

    def view(self, targets, metres, water=0.0, pitch=None, among=None):
        """The eye and the aim from which most of `targets` show, in sunlight and behind `water`, within a range."""
        cell, middle = self.world.cell_size, np.mean(targets, axis=0)
        apart = np.hypot(*(self.stands - middle[:2]).T) * cell
        stands = self.stands[(apart > metres[0]) & (apart < metres[1])]
        stands = stands if among is None else stands[among[*stands.T[::-1]]]
        stands = stands[:: len(stands) // 6000 + 1]
        eyes = np.column_stack([stands, self.ground[*stands.T[::-1]] + EYES])
        shares, away = np.linspace(0.08, 0.97, 120)[:, None] ** 2, stands - middle[:2]
        score = 0.15 * (away @ SUNWARD) / np.hypot(*away.T)
        for target in targets:
            x, z, y = np.moveaxis(eyes[:, None] + shares * (target - eyes)[:, None], 2, 0)
            cells = np.rint(z).astype(int), np.rint(x).astype(int)
            score += ((y > self.tops[cells]).all(axis=1) + water * self.wet[cells][:, :80].mean(axis=1)) / len(targets)
        eye = eyes[score.argmax()]
        if pitch is not None:
            middle[2] = eye[2] + pitch * cell * np.hypot(*(middle - eye)[:2])
        return [value for x, z, y in (eye, middle) for value in (x * cell, y, z * cell)]


def find_views(world):
    scout = Scout(world)
    summit, fall, town = (np.array(scout.named[name]["at"]) for name in ("Mountain", "The Fall", "Harbour"))
    rivers = world.rivers
    upper, lower = rivers["edges"][np.hypot(rivers["x"] - fall[0], rivers["z"] - fall[1])[rivers["edges"][:, 0]] < 30].T
    steepest = np.argmax(rivers["surface"][upper] - rivers["surface"][lower])
    foot = np.array([rivers[name][lower[steepest]] for name in ("x", "z", "surface")])
    drop = [foot + np.array([0, 0, share * scout.named["The Fall"]["height"]]) for share in (0.1, 0.3, 0.6, 0.9)]
    lake = np.mean(scout.named["High Lake"]["outline"], axis=0)
    across = [scout.on_ground(*summit, 40), scout.on_ground(*lake, 6)]
    bridge = min(
        (one for one in world.structures() if one["name"] == "bridge"),
        key=lambda one: np.hypot(one["x"] - town[0], one["z"] - town[1]) / one["length"] ** 2,
    )
    span = scout.on_ground(bridge["x"] + bridge["size"][0] / 2, bridge["z"] + bridge["size"][2] / 2, 6)
    return {
        "lake": scout.view(across, (600, 2000), 2, 0.22, scout.inside("High Lake", 25)),
        "fall": scout.view(drop, (150, 260), 0.4),
        "harbour": scout.view([span, scout.on_ground(*town, 5)], (130, 240), 0.9, 0.08),
        "mesas": scout.view(scout.rim_in("Mesas"), (400, 600), 0.3, 0.07, scout.inside("Mesas", -25)),
    }


def draw(project, views):
    (project / "views.json").write_text(json.dumps({"size": SIZE, "views": views}))
    script = shutil.copy(Path(__file__).with_name("godot_views.gd"), project)
    godot = ["xvfb-run", "-a", "godot", "--audio-driver", "Dummy", "--path", project, "--script", script]
    subprocess.run([DOCS.parent / ".ci" / "hosts", "run", "timeout", "900", *godot], check=True)
    for name in views:
        Image.open(project / f"{name}.png").convert("RGB").save(DOCS / "pictures" / f"godot-{name}.jpg", quality=82)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, bake("level", Path(scratch) / "level") as level:
        draw(export(level, "godot", Path(scratch) / "project"), find_views(level))
