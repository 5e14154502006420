import io
import json
import zlib

import pytest
from fastapi.testclient import TestClient
from PIL import Image

from worldbake import InputError, bake, export, fluids, open_world
from worldbake_api.app import create_app
from worldbake_flows.settings import load_settings
from worldbake_pipeline.export.common.sidecar import SIDECAR, files_in

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    return bake("island", tmp_path / "worlds" / "small", overrides={"size": [300, 70], "voxels.bare": True}).path


def test_the_tree_holds_what_the_service_sends(folder, tmp_path):
    out, world = export(folder, "tiles", tmp_path / "cdn", url="https://cdn.example/small/"), open_world(folder)
    index = json.loads((out / "index.json").read_text())
    with TestClient(create_app(load_settings(data=tmp_path)), base_url="http://127.0.0.1/v1/worlds/small") as client:
        assert {"height", "relief", "terrarium"} < index["tilejson"].keys()
        for layer in index["tilejson"]:
            document, served = json.loads((out / f"{layer}.json").read_text()), client.get(f"tiles/{layer}.json").json()
            assert document == served | {"tiles": [f"https://cdn.example/small/tiles/{layer}/{{z}}/{{x}}/{{y}}.png"]}
            tiles = files_in(out / "tiles" / layer)
            assert list(tiles) == ["0/0/0.png", "1/0/0.png", "1/1/0.png"]
            for name, path in tiles.items():
                # By their pixels, since equal pictures now and then compress differently.
                sent = Image.open(io.BytesIO(client.get(f"tiles/{layer}/{name}").content))
                assert Image.open(path).tobytes() == sent.tobytes()
    for layer, template in index["chunks"].items():
        for cx, cy, cz in ((x, y, z) for x in range(10) for y in range(world.voxel_height // 32) for z in range(3)):
            path = out / template.removeprefix("https://cdn.example/small/").format(cx=cx, cy=cy, cz=cz)
            stored = zlib.decompress(path.read_bytes()) if path.exists() else bytes(32**3)
            assert stored == world.chunk(cx, cy, cz, layer).tobytes()


def test_only_what_changed_is_written_again(folder, tmp_path):
    def stamps():
        found = files_in(export(folder, "tiles", tmp_path / "cdn")).items()
        return {name: (path.stat().st_ino, path.stat().st_mtime_ns) for name, path in found}

    before = stamps()
    fluids.edit(folder, [{"x": 290, "y": 3, "z": 5, "block": "sand"}])
    changed = {name for name, _ in stamps().items() ^ before.items()}
    assert changed == {"chunks/blocks/9/0/0.zz", "index.json", SIDECAR}


def test_a_window_has_the_tiles_and_chunks_that_touch_it(folder, tmp_path):
    out = export(folder, "tiles", tmp_path / "cdn", window=(260, 0, 20, 20))
    assert list(files_in(out / "tiles" / "height")) == ["0/0/0.png", "1/1/0.png"]
    assert {name.rpartition("/")[0] for name in files_in(out / "chunks" / "blocks")} == {"8/0"}
    assert json.loads((out / "height.json").read_text())["tiles"] == ["tiles/height/{z}/{x}/{y}.png"]
    with pytest.raises(InputError, match="url: applies to tiles"):
        export(folder, "hdf5", tmp_path / "other", url="https://cdn.example")
