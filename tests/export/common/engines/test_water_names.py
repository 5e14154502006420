"""Drawn rivers and lakes keep their names."""

import json

import numpy as np
import pytest
import shapely

from tests.export.common.engines.conftest import BROOK, FEATURES, LAKE, RIVER
from worldbake import export
from worldbake_pipeline.export.common import water_features
from worldbake_pipeline.store.reading.water_names import with_names

pytestmark = pytest.mark.slow


def test_each_name_runs_the_length_of_its_river_and_no_further(valley):
    rivers = valley.rivers
    assert valley.lakes["name"].tolist().count(LAKE) == 1
    (level,) = valley.lakes["level"][valley.lakes["name"] == LAKE]
    assert valley.read("water_surface", 160, 100, 1, 1) == np.float32(level)
    for keys in FEATURES[2:4]:
        nodes = shapely.points(rivers["x"], rivers["z"])[rivers["name"] == keys["name"]]
        line = shapely.LineString(keys["path"])
        assert (
            shapely.distance(line, nodes).max() < 30
            and np.ptp(shapely.line_locate_point(line, nodes)) > line.length / 2
        )
    upper, lower = rivers["name"][rivers["edges"].T]
    assert set(lower[upper == BROOK]) == {BROOK, RIVER} and BROOK not in lower[upper == RIVER]


def test_geojson_splines_and_outlines_have_them(valley, tmp_path):
    for build, names in ((water_features.rivers, {RIVER, BROOK}), (water_features.lakes, {LAKE})):
        assert {feature.properties()["name"] for feature in build(valley)} - {""} == names
    folder = export(valley, "gltf", tmp_path / "out", window=(100, 60, 140, 130), step=8)
    assert {RIVER, BROOK} <= {line["name"] for line in json.loads((folder / "splines.json").read_text())["rivers"]}
    assert json.loads((folder / "lakes.json").read_text())["lakes"][0]["name"] == LAKE


@pytest.mark.parametrize("name", [None, "Cut"])
def test_a_name_follows_a_moved_reach_unless_that_has_its_own(name):
    course = np.array([(x, 100 + 90 * (100 <= x < 200)) for x in range(0, 300, 5)], np.float32)
    ones, nodes = np.ones(len(course)), np.arange(len(course))
    rivers = {"x": course[:, 0], "z": course[:, 1], "lake": -ones.astype(int)} | dict.fromkeys(
        ("width", "discharge", "surface"), ones
    )
    network = {f"rivers/{key}": values for key, values in (rivers | {"edges": np.c_[nodes[:-1], nodes[1:]]}).items()}
    network |= {f"lakes/{key}": np.zeros(0, int) for key in ("x", "z", "outlet")}
    features = [
        {"kind": "river", "name": name, "local": True, "path": [[100, 190], [195, 190]]},
        {"kind": "river", "name": "Main", "path": [[0, 100], [250, 100]]},
    ]
    names = with_names(network, features)["rivers/name"]
    assert set(names[:20]) == set(names[40:]) == {"Main"} and set(names[20:39]) == {name or "Main"}
