"""Drafts of a recipe that keeps changing."""

import io
import tempfile

import numpy as np
import pytest
from PIL import Image

from worldbake import bake, draft
from worldbake_pipeline.bake.drafter import ROUGH_RESOLUTION, Drafter, DraftOrder
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.stages import landscape

SIZE = 384
LAND = {"kind": "land", "outline": [[50, 50], [330, 50], [330, 330], [50, 330]]}
PEAK = {"kind": "peak", "at": [130, 130], "height": 40}
SANDS = {"kind": "zone", "outline": [[220, 220], [300, 220], [300, 300], [220, 300]], "biome": "desert"}


def keys(*features):
    return {"size": SIZE, "features": [LAND, *features], "voxels.bare": True}


def order(*features, land_of=None):
    return DraftOrder(load_recipe("island", keys(*features)), land_of)


def pixels(picture, side=None):
    image = Image.open(io.BytesIO(picture))
    return np.asarray(image.resize((side, side), Image.Resampling.BOX) if side else image).astype(int)


@pytest.fixture
def generated(monkeypatch):
    """The `resolution` of each landscape that is made."""
    made, generate = [], landscape.generate
    monkeypatch.setattr(landscape, "generate", lambda one: made.append(one.landscape.resolution) or generate(one))
    return made


def test_new_land_is_rough_at_first_and_ends_as_the_true_draft(tmp_path):
    drafter = Drafter()
    rough, true = drafter.draw_rough(order(PEAK)), drafter.draw(order(PEAK))
    assert len(pixels(rough)) <= ROUGH_RESOLUTION < len(pixels(true))
    assert true == draft("island", tmp_path, overrides=keys(PEAK)).read_bytes()
    wet = [(image := pixels(picture, 48))[..., 2] > image[..., 0] + 40 for picture in (rough, true)]
    assert np.equal(*wet).mean() > 0.9


def test_a_local_change_is_drawn_on_the_landscape_that_is_made_already(generated):
    drafter = Drafter()
    before = pixels(drafter.draw(order(PEAK)))
    rough, true = drafter.draw_rough(order(PEAK, SANDS)), drafter.draw(order(PEAK, SANDS))
    assert generated == [None]
    changed = (pixels(rough) != before).any(axis=2)
    assert (pixels(rough) != pixels(true)).any(axis=2).mean() < 0.01  # the shading at the edge of what was repainted
    assert changed[115:145, 115:145].mean() > 0.5 and not changed[:60].any()


def test_a_rough_draft_shows_a_local_landform_and_keeps_the_roads_away_from_it():
    road, drafter = {"kind": "road", "path": [[70, 70], [110, 70]], "draped": True, "width": 8}, Drafter()
    knoll = {"kind": "peak", "at": [270, 270], "height": 35, "radius": 24, "local": True}
    before = pixels(drafter.draw(order(road)))
    rough, true = pixels(drafter.draw_rough(order(road, knoll))), pixels(drafter.draw(order(road, knoll)))
    summit, way = np.s_[130:140, 130:140], np.s_[33:37, 36:54]
    assert np.array_equal(rough[summit], true[summit]) and not np.array_equal(rough[summit], before[summit])
    assert np.array_equal(rough[way], before[way])
    assert not np.array_equal(rough[way], pixels(drafter.draw(order(knoll)))[way])


def test_a_draft_is_drawn_on_a_worlds_stored_land_if_the_recipe_suits_it(tmp_path, generated):
    bake("island", tmp_path, overrides=keys(PEAK)).close()
    generated.clear()
    kept = Drafter().draw_rough(order(PEAK, SANDS, land_of=tmp_path))
    assert not generated and kept == Drafter().draw(order(PEAK, SANDS))
    assert Drafter().draw(order(SANDS, land_of=tmp_path)) != kept


def test_a_draft_that_is_no_longer_wanted_stops_and_no_folder_is_left(tmp_path, monkeypatch, generated):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    drafter = Drafter()
    assert drafter.draw(order(), lambda: not generated) is None
    assert not list(tmp_path.rglob("rivers-*")) and list(tmp_path.rglob("landscape-*"))
    drafter.close()
    assert not list(tmp_path.iterdir())
