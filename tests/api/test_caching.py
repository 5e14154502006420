import pytest

pytestmark = pytest.mark.slow

WORLD = "/v1/worlds/island"


@pytest.mark.parametrize(
    "path", ["", "/chunks/11/1/7/blocks", "/tiles/height/0/0/0.bin", "/tiles/height.json", "/rivers", "/fluids"]
)
def test_a_reply_is_immutable_only_if_its_url_has_the_revisions_fingerprint(client, path):
    fingerprint = client.get(WORLD).json()["fingerprint"]
    for _ in range(3):  # a chunk comes from the route, then from the index, and then from the cache of replies
        for query in ("", "revision=1", f"fingerprint={fingerprint}"):
            assert client.get(f"{WORLD}{path}?{query}").headers["cache-control"] == "public, no-cache"
        assert "immutable" in client.get(f"{WORLD}{path}?revision=1&fingerprint={fingerprint}").headers["cache-control"]
        for other in ("0" * 16, ""):
            assert client.get(f"{WORLD}{path}?revision=1&fingerprint={other}").status_code == 404


def test_a_column_is_never_immutable_since_its_mapping_may_change(client):
    pinned = {"revision": 1, "fingerprint": client.get(WORLD).json()["fingerprint"]}
    assert client.get(f"{WORLD}/columns/0/0", params=pinned).headers["cache-control"] == "public, no-cache"
