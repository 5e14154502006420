import io

import numpy as np
import pytest

from tests.export.reading import Glb, areas, draped, faces, picture, run_node
from tests.export.scenes import resized
from worldbake import InputError, export
from worldbake_pipeline.export.common.engines.plants import plants_in
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.grids.window import Window
from worldbake_pipeline.pictures.ground import ground_colours

pytestmark = pytest.mark.slow

VALIDATE = """
const check = (path) => require("gltf-validator").validateBytes(new Uint8Array(require("fs").readFileSync(path)));
Promise.all(process.argv.slice(1).map(check)).then((all) => console.log(JSON.stringify(all.map((one) => one.issues))));
"""


def meshes(path):
    """The document, and each mesh as a list of its primitives' arrays."""
    glb = Glb(path)
    return glb.document, {node["name"]: glb.parts([node]) for node in glb.scene}


@pytest.fixture(scope="module")
def whole(island, tmp_path_factory):
    return export(island, "gltf", tmp_path_factory.mktemp("gltf") / "out") / "world.glb"


@pytest.fixture(scope="module")
def adaptive(town, tmp_path_factory):
    return export(town, "gltf", tmp_path_factory.mktemp("gltf") / "out", max_error=0.5) / "world.glb"


def test_the_khronos_validator_finds_nothing(island, adaptive, tmp_path):
    coarse = export(island, "gltf", tmp_path / "out", window=(101, 53, 500, 399), step=4) / "world.glb"
    fine = export(island, "gltf", tmp_path / "fine", window=(101, 53, 260, 40)) / "world.glb"
    extended, *plain = run_node("gltf-validator", VALIDATE, adaptive, coarse, fine, *coarse.parent.glob("models/*"))
    assert len(plain) > 10 and all(issues["messages"] == [] for issues in plain)
    # The validator knows neither extension, so it reports what only they refer to as unused.
    notes = {"UNSUPPORTED_EXTENSION", "UNUSED_OBJECT", "IMAGE_NPOT_DIMENSIONS"}
    assert {message["code"] for message in extended["messages"]} == notes
    assert extended["numErrors"] == extended["numWarnings"] == 0


def test_each_level_of_detail_is_within_its_error_and_any_mix_of_them_has_no_crack(town, adaptive):
    glb, heights, stated = Glb(adaptive), town.read("height"), read_sidecar(adaptive.parent)["levels"]
    patches = [
        [node, *(glb.document["nodes"][index] for index in node["extensions"]["MSFT_lod"]["ids"])]
        for node in glb.named("terrain")
    ]
    assert len(patches) == 4 and [level["max_error"] for level in stated] == [0.5, 2, 8]
    for number, level in enumerate(stated):
        corners = faces(glb.parts(patch[number] for patch in patches))
        worst = np.abs(draped(corners, heights.shape, 2.5) - heights).max()
        assert 0.9 * level["max_error"] < worst <= level["max_error"] and len(corners) == level["triangles"]
        assert areas(corners).min() > 0 and areas(corners).sum() == 2.5**2 * 379 * 299
    assert 2 * 379 * 299 / 4 > stated[0]["triangles"] > 2 * stated[1]["triangles"] > 4 * stated[2]["triangles"]
    mixed = faces(glb.parts(patch[number % 3] for number, patch in enumerate(patches)))
    assert not np.isnan(draped(mixed, heights.shape, 2.5)).any()


def test_an_adaptive_mesh_has_the_colours_as_a_texture(town, adaptive):
    glb = Glb(adaptive)
    (part,), document = glb.parts(last := glb.named("terrain_1_1")), glb.document
    material = document["materials"][document["meshes"][last[0]["mesh"]]["primitives"][0]["material"]]
    texture = document["textures"][material["pbrMetallicRoughness"]["baseColorTexture"]["index"]]
    texels = picture(io.BytesIO(glb.view(document["images"][texture["source"]]["bufferView"])))
    u, v = (part["TEXCOORD_0"] * texels.shape[1::-1]).astype(int).T
    x, _, z = np.rint(part["POSITION"] / 2.5).astype(int).T
    assert np.array_equal(texels[v, u], ground_colours(town, town.manifest.window)[z, x])


def test_plants_are_instances_of_one_mesh_for_each_species(town, adaptive):
    glb, plants, count = Glb(adaptive), plants_in(town, town.manifest.window, town.manifest.window), 0
    for node in glb.scene:
        if instancing := node.get("extensions", {}).get("EXT_mesh_gpu_instancing"):
            at, turn, scale = (glb.array(instancing["attributes"][key]) for key in ("TRANSLATION", "ROTATION", "SCALE"))
            ours = {
                name: column[plants["species"] == town.species.index(node["name"])] for name, column in plants.items()
            }
            assert np.allclose(at.T, [ours[axis] for axis in "xyz"]) and np.allclose(ours["scale"], scale.T)
            assert np.allclose(2 * np.arctan2(turn[:, 1], turn[:, 3]), ours["rotation"], atol=1e-5)
            count += len(at)
    assert count == len(plants["x"]) > 100 and glb.named("water")


def test_a_coarse_export_has_pictures_of_its_step(island, tmp_path):
    out = export(island, "gltf", tmp_path / "out", window=(window := Window(101, 53, 500, 399)), step=2)
    assert np.array_equal(picture(out / "colour.png"), ground_colours(island, window, 2))


def test_the_terrain_is_the_heights_facing_up_without_gaps(island, whole):
    terrain, heights = meshes(whole)[1]["terrain"], island.read("height")
    corners = faces(terrain)
    assert np.array_equal(corners[..., 1], heights[corners[..., 2].astype(int), corners[..., 0].astype(int)])
    upward = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 1]
    assert (upward == 1).all() and len(corners) == 2 * 700 * 466
    x, _, z = np.concatenate([part["POSITION"] for part in terrain]).astype(int).T
    colours = np.concatenate([part["COLOR_0"] for part in terrain])
    shown = 255 * (1.055 * (colours[:, :3] / 65535) ** (1 / 2.4) - 0.055)  # in sRGB
    assert np.abs(shown - ground_colours(island, island.manifest.window)[z, x]).max() < 1


def test_water_is_a_translucent_mesh_that_never_floats(island, whole):
    document, found = meshes(whole)
    material = document["materials"][document["meshes"][1]["primitives"][0]["material"]]
    assert material["alphaMode"] == "BLEND" and material["pbrMetallicRoughness"]["baseColorFactor"][3] < 1
    x, y, z = np.concatenate([part["POSITION"] for part in found["water"]]).T
    cells, surface = (z.astype(int), x.astype(int)), island.read("water_surface")
    wet = ~np.isnan(surface[cells])
    assert np.array_equal(y[wet], surface[cells][wet]) and (y[~wet] <= island.read("height")[cells][~wet]).all()
    surface[cells] = np.nan
    assert np.isnan(surface).all(), "every wet cell has a vertex"


def test_a_mesh_too_large_for_the_format_is_refused(island, tmp_path):
    with pytest.raises(InputError, match="4 GiB"):
        export(resized(island, size=(16_384, 16_384)), "gltf", tmp_path / "out", step=1)
