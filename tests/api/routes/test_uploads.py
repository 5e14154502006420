"""Archives, tiles and outlines as uploads."""

import zipfile

from tests.elevation.samples import hills, raster


def test_zipped_tiles_and_outlines_are_uploaded_and_named_in_a_list(client, tmp_path):
    west, east = raster(tmp_path / "w.tif", hills()), raster(tmp_path / "e.tif", hills(), corner=(501_680, 5_000_000))
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.write(east, east.name)
    (tmp_path / "lakes.geojson").write_text('{"type": "Polygon", "coordinates": [[[3, 45], [4, 45], [3, 46]]]}')
    for name in ("w.tif", "e.zip", "lakes.geojson"):
        assert client.put(f"/v1/uploads/{name}", content=(tmp_path / name).read_bytes()).status_code == 201

    def post(**landscape):
        return client.post("/v1/bakes", json={"world": "a", "recipe": {"landscape": landscape}})

    for keys in ({"file": ["e.zip", str(west)]}, {"file": "e.zip", "water": {"file": str(tmp_path / "lakes.geojson")}}):
        assert "must be the name of an upload" in post(**keys).json()["detail"]
    assert post(file="e.zip", water=str(tmp_path / "lakes.geojson")).status_code == 422
    assert "[500000, 4998800, 503360, 5000000]" in post(file=["w.tif", "e.zip"], box=[0, 0, 1, 1]).json()["detail"]
    assert post(file=["w.tif", "e.zip"], water={"file": "lakes.geojson"}).status_code == 202
    assert client.delete("/v1/uploads/e.zip").status_code == 409
    checked = client.post("/v1/recipes/check", json={"recipe": {"landscape": {"file": ["w.tif", "e.zip"]}}}).json()
    assert sorted(checked["recipe"]["landscape"]["file"]) == ["e.zip", "w.tif"]  # and not the server's paths
