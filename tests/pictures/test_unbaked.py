import io

import numpy as np
import pytest
from PIL import Image

from worldbake import grow, open_world
from worldbake_pipeline.base.errors import NotBakedError
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.preview import PREVIEW_SIDE, render
from worldbake_pipeline.pictures.pyramid import tile_window
from worldbake_pipeline.pictures.tile_encoding import tile_bytes, tiled_layers
from worldbake_pipeline.pictures.unbaked import FAR_STEP, OUTLINE, read_map
from worldbake_pipeline.store.format.preview_file import is_stale
from worldbake_pipeline.store.reading.world import regions_of

WHOLE = Window(0, 0, 701, 467)


def baked_mask(world):
    return regions_of(world).coverage.mask(WHOLE)


def test_the_preview_shows_baked_land_as_it_is_and_the_rest_greyed(island, partial_island):
    picture, whole = np.asarray(Image.open(partial_island.path / "preview.png")), render(island)
    inner, outer = np.s_[:, 280:490], np.s_[:250, :250]
    assert np.array_equal(picture[inner], whole[inner])
    assert (picture[:256, 255] == OUTLINE).all() and (picture[255, :256] == OUTLINE).all()
    assert np.ptp(picture[outer], axis=2).mean() < 0.8 * np.ptp(whole[outer], axis=2).mean()
    bluish = [one[outer][..., 2] > one[outer][..., 1].astype(int) + 8 for one in (picture, whole)]
    assert np.equal(*bluish).mean() > 0.9, "it has the same coast"


@pytest.mark.parametrize("step", [1, 2, 8, 16])
def test_unbaked_maps_are_near_those_that_a_bake_gives(island, partial_island, step):
    baked = baked_mask(partial_island)[::step, ::step]
    shown, real = {}, {}
    for name in ("height", "water_kind", "water_surface", "splat"):
        shown[name], real[name] = read_map(partial_island, name, WHOLE, step), island.read(name, step=step)
        assert shown[name][baked].tobytes() == real[name][baked].tobytes()
    assert np.abs(shown["height"] - real["height"])[~baked].mean() < 1
    assert (shown["water_kind"] == real["water_kind"])[~baked].mean() > 0.97
    assert np.array_equal(shown["water_kind"] > 0, np.isfinite(shown["water_surface"]))
    assert (shown["splat"].sum(axis=2) == 255).all()


@pytest.mark.parametrize("layer", ["relief", "height", "biome", "plants", "blocks"])
def test_a_window_of_unbaked_land_is_that_part_of_the_whole_picture(partial_island, layer):
    around, window = Window(130, 150, 200, 150), Window(201, 173, 99, 101)
    assert np.array_equal(
        render(partial_island, layer, window), render(partial_island, layer, around)[window.within(around)]
    )


def test_only_zoomed_out_tiles_show_unbaked_land(island, partial_island):
    for layer in tiled_layers(partial_island, "png"):
        assert Image.open(io.BytesIO(tile_bytes(partial_island, layer, *tile_window((701, 467), 0, 0, 0), "png")))
        with pytest.raises(NotBakedError, match="x=0, z=0 is not baked"):
            tile_bytes(partial_island, layer, *tile_window((701, 467), 2, 0, 0), "png")
    east = tile_window((701, 467), 1, 1, 0)
    assert np.frombuffer(tile_bytes(partial_island, "height", *east, "bin"), "<f4").max() > 5
    with pytest.raises(NotBakedError):
        tile_bytes(partial_island, "plants", *east, "bin")
    baked = tile_window((701, 467), 2, 1, 0)
    assert tile_bytes(partial_island, "height", *baked, "bin") == tile_bytes(island, "height", *baked, "bin")


def test_a_distant_view_opens_no_region(partial_folder):
    for path in (partial_folder / "regions").iterdir():
        path.unlink()
    with open_world(partial_folder) as world:
        picture = render(world, longest=1024 // FAR_STEP)
    assert picture.shape == (15, 22, 3) and (picture[:8, 7] == OUTLINE).all()


def test_a_pixel_may_be_wider_than_a_region(partial_island):
    assert [read_map(partial_island, name, WHOLE, 512).shape for name in ("height", "plants")] == [(1, 2), (1, 2)]


@pytest.mark.slow
def test_a_growth_leaves_the_preview_as_if_it_were_drawn_anew(partial_folder):
    for area in (600, 0, 1, 1), "all":
        with grow(partial_folder, area) as world:
            assert not is_stale(partial_folder)
            drawn = render(world, longest=PREVIEW_SIDE)
            assert np.array_equal(np.asarray(Image.open(partial_folder / "preview.png")), drawn)
            assert (drawn == OUTLINE).all(axis=2).any() != world.complete
