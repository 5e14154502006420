"""Blockouts as level designers make them, in metres."""

import numpy as np
from PIL import Image
from scipy import ndimage

PICTURES = ("painted", "airbrushed")
STYLES = ("boxes", "contours", "cones", *PICTURES)


def level():
    """512², for cells of 8 m: a stepped mountain of 850 m, a high basin over a gorge, a ridge, mesas and a harbour."""
    heights = np.full((512, 512), 30, np.float32)
    for x, z, east, south, height in (
        (0, 0, 330, 300, 120),
        (20, 20, 220, 220, 300),
        (50, 50, 170, 170, 550),
        (80, 80, 130, 130, 850),
        (260, 60, 320, 260, 380),
        (170, 150, 250, 210, 250),
        (180, 165, 240, 200, 200),
        (400, 40, 470, 100, 160),
        (430, 130, 490, 180, 140),
        (380, 300, 470, 360, 60),
        (0, 440, 512, 512, -30),
        (220, 400, 300, 440, -30),
    ):
        heights[z:south, x:east] = height
    heights[215:400, 228:246] = np.minimum(heights[215:400, 228:246], np.linspace(100, 10, 185)[:, None])
    return heights


def random_blockout(seed, style, side, relief):
    """The heights; the x, z and height of each summit; and the x and z of a basin."""
    random, (z, x) = np.random.default_rng(seed), (np.indices((side, side)) + 0.5) / side
    places = random.permutation([(a, b) for a in (0.22, 0.5, 0.78) for b in (0.22, 0.54)])[:4]
    places = places + random.uniform(-0.03, 0.03, (4, 2))
    plain, tops = 0.1, [1, *random.uniform(0.4, 0.8, 2)]
    heights = np.full((side, side), plain)

    def away(place):
        across, down = (x - place[0]) / random.uniform(0.85, 1.2), (z - place[1]) / random.uniform(0.85, 1.2)
        return np.maximum(np.abs(across), np.abs(down)) * 1.15 if style == "boxes" else np.hypot(across, down)

    for place, top in zip(places, tops, strict=False):
        share = (1 - away(place) / random.uniform(0.14, 0.19)).clip(0)
        share = share * share * (3 - 2 * share) if style == "airbrushed" else share
        steps = {"boxes": random.integers(1, 4), "contours": 6, "painted": 3}.get(style)
        heights = np.maximum(heights, plain + (top - plain) * (np.ceil(share * steps) / steps if steps else share))
    heights[away(places[3]) < 0.07] = plain / 3
    if seed % 3:  # a coast, or an island
        heights[(z > 0.86) if seed % 3 == 1 else (np.maximum(np.abs(x - 0.5), np.abs(z - 0.47)) > 0.455)] = 0
    if style in PICTURES:
        heights = ndimage.gaussian_filter(heights, side / 90)
    summits = [(*(place * side).astype(int), relief * top) for place, top in zip(places, tops, strict=False)]
    return (heights * relief).astype(np.float32), summits, (places[3] * side).astype(int)


def recipe_for(folder, heights, style, cell_size):
    """Painted ones are saved as 8-bit pictures, and the others as TIFFs with no georeference."""
    if style in PICTURES:
        Image.fromarray(np.rint(255 * heights / heights.max()).astype(np.uint8)).save(file := folder / "blockout.png")
        landscape = {"file": file, "relief": float(heights.max())}
    else:
        Image.fromarray(heights).save(file := folder / "blockout.tif")
        landscape = {"file": file}
    return {"cell_size": cell_size, "landscape": landscape, "voxels": {"bare": True}}
