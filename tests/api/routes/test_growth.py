"""Growing a world within a request, and reading one that is partly baked."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.api.routes.test_chunks import parse_batch
from tests.api.running import until
from tests.flows.webhooks.listener import listener
from tests.support import assert_same_world
from worldbake import open_world
from worldbake_api import edit_queue
from worldbake_api.growth_queue import HOUR, HourlyAllowance
from worldbake_api.problems import NOT_BAKED
from worldbake_flows.jobs.errors import QueueFullError
from worldbake_flows.jobs.growth_limits import world_bytes
from worldbake_pipeline.bake.stages import joining, regions
from worldbake_pipeline.base.errors import InputError

HALF = "/v1/worlds/half"
NORTH_WEST, NORTH_EAST, SOUTH_EAST = [0, 0, 256, 256], [512, 0, 189, 256], [512, 256, 189, 211]  # not baked
pytestmark = pytest.mark.usefixtures("half")


def grow(client, area, **options):
    return client.post(f"{HALF}/grow", json={"area": area}, **options)


@pytest.fixture
def baking(monkeypatch):
    """Lists the regions that are baked. While `allowed` is clear, each waits before it is written."""
    state, write = SimpleNamespace(regions=[], allowed=threading.Event(), error=None), regions.write_region

    def held(plan, window, *rest):
        state.regions.append(list(window))
        assert state.allowed.wait(300)
        if state.error:
            raise state.error
        return write(plan, window, *rest)

    monkeypatch.setattr(regions, "write_region", held)
    yield state
    state.allowed.set()


def test_a_world_says_what_is_baked_and_where_to_start(client, partial_island):
    part, whole = client.get(HALF).json(), client.get("/v1/worlds/island").json()
    assert (part["complete"], whole["complete"], len(whole["baked"])) == (False, True, 6)
    assert part["baked"] == [[256, 0, 256, 256], [0, 256, 256, 211], [256, 256, 256, 211]]
    assert client.get(f"{HALF}/spawn").json() == dict(zip("xyz", partial_island.spawn, strict=True))


@pytest.mark.parametrize(
    "path",
    [
        "chunks/1/1/1/blocks",
        "chunks/1/7/1/water_meta",
        "chunks?x=40&z=40&radius=2",
        "columns/2/2",
        "tiles/height/2/0/0.bin",
        "tiles/relief/2/0/0.png",
        "point?x=40&z=40",
        "instances?x=0&z=0&width=300&depth=9",
        "fluids/surface?x=40&y=40&z=40",
    ],
)
def test_unbaked_land_is_404_with_the_area_to_grow(client, path):
    for reply in (client.get(f"{HALF}/{path}") for _ in range(2)):  # the second takes the fast path
        problem = reply.json()
        assert (reply.status_code, problem["type"], reply.headers["cache-control"]) == (404, NOT_BAKED, "no-store")
        assert "is not baked yet" in problem["detail"] and f"{HALF}/grow" in problem["detail"]
        assert max(problem["area"][:2]) < 256


def test_a_batch_of_chunks_leaves_out_those_that_are_not_baked(client):
    part, whole = (client.get(f"/v1/worlds/{name}/chunks?x=260&z=100&radius=2") for name in ("half", "island"))
    expected = [chunk for chunk in parse_batch(whole.content) if chunk[0][0] >= 8]
    assert parse_batch(part.content) == expected and int(part.headers["worldbake-total"]) == len(expected)
    assert int(part.headers["worldbake-unbaked"]) == int(whole.headers["worldbake-total"]) - len(expected) > 0


def test_zoomed_out_tiles_show_all_of_the_world(client):
    for layer in ("relief", "height", "splat"):
        assert client.get(f"{HALF}/tiles/{layer}/1/1/0.png").status_code == 200  # nothing in it is baked


@pytest.mark.slow
def test_a_grown_world_is_the_whole_bake_and_hosts_hear_of_it(make_client, half, island):
    with listener() as host:
        client = make_client(token="secret", webhook_hosts=host.host)
        assert grow(client, NORTH_WEST).status_code == 401
        client.headers["Authorization"] = "Bearer secret"
        before = client.get(HALF).json()["revision"]
        client.put("/v1/webhooks/game", json=host.hook | {"worlds": ["half"]}).raise_for_status()
        until(lambda: client.app.state.job_store.database.fact("last revision told of half"))
        wanted = client.get(f"{HALF}/chunks/1/1/1/blocks").json()["area"]
        first = grow(client, wanted).json()
        assert (first["revision"], first["grown"]) == (before + 1, [NORTH_WEST])
        pinned = {key: first[key] for key in ("revision", "fingerprint")}
        assert client.get(f"{HALF}/chunks/1/1/1/blocks", params=pinned).content == island.chunk(1, 1, 1).tobytes()
        assert client.get(f"{HALF}/chunks/1/1/1/blocks?revision={before}").status_code == 404
        assert grow(client, wanted).json() == first | {"grown": []}
        changes = client.get(f"{HALF}/changes?since={before}").json()
        assert (changes["everything"], changes["grown"], changes["chunks"]) == (False, [NORTH_WEST], [])
        assert client.get(f"{HALF}/revisions").json()["revisions"][0]["grown"] == 1
        told = until(lambda: [body["data"] for body in host.taken if body["data"]["revision"] == before + 1])
        assert told[0]["grown"] == [NORTH_WEST]
    assert grow(client, [-500, -500, 5000, 5000]).json()["grown"] == [NORTH_EAST, SOUTH_EAST]
    assert client.get(HALF).json()["complete"]
    assert_same_world(open_world(half), island)


@pytest.mark.slow
def test_requests_share_regions_while_reads_and_edits_go_on(client, baking, half):
    def block():
        return client.get(f"{HALF}/chunks/9/7/0/blocks").content[0]

    with ThreadPoolExecutor(5) as threads:
        replies = [threads.submit(grow, client, [600 + x, 9, 9, 9]) for x in range(4)]
        until(lambda: baking.regions)
        replies.append(threads.submit(grow, client, [600, 200, 9, 99]))
        until(lambda: client.app.state.growth.waiting == 5)
        assert block() == 0
        edit = {"x": 288, "y": 224, "z": 0, "block": "stone"}
        client.post(f"{HALF}/edits", json={"edits": [edit]}).raise_for_status()
        assert (stone := block()) != 0
        assert "is growing" in client.delete(HALF).json()["detail"]
        baking.allowed.set()
    assert [reply.result().json()["grown"] for reply in replies] == [[NORTH_EAST]] * 4 + [[NORTH_EAST, SOUTH_EAST]]
    assert baking.regions == [NORTH_EAST, SOUTH_EAST] and block() == stone


@pytest.mark.slow
def test_an_edit_outwaits_a_growth_that_is_slow_to_publish(client, monkeypatch):
    monkeypatch.setattr(edit_queue, "LOCK_TIMEOUT_SECONDS", 0)
    publish, time_out, waited = joining.publish_growth, edit_queue._WorldQueue._time_out_waiting, threading.Event()
    monkeypatch.setattr(edit_queue._WorldQueue, "_time_out_waiting", lambda queue: (time_out(queue), waited.set()))
    with ThreadPoolExecutor(1) as threads:
        edits, body = [], {"edits": [{"x": 288, "y": 224, "z": 0, "block": "stone"}]}

        def slowly(plan):
            edits.append(threads.submit(client.post, f"{HALF}/edits", json=body))
            assert waited.wait(300)
            publish(plan)

        monkeypatch.setattr(joining, "publish_growth", slowly)
        grow(client, SOUTH_EAST).raise_for_status()
    assert edits[0].result().status_code == 200


@pytest.mark.slow
def test_a_full_queue_refuses_and_a_failure_reaches_all_who_wait(make_client, baking, monkeypatch):
    monkeypatch.setattr("worldbake_api.growth_queue.QUEUED_REQUESTS", 1)
    client, baking.error = make_client(max_grow_cells=256**2), InputError("no land today")
    with ThreadPoolExecutor(2) as threads:
        replies = [threads.submit(grow, client, SOUTH_EAST) for _ in range(2)]
        until(lambda: baking.regions and client.app.state.growth.waiting == 2)
        refused = grow(client, NORTH_EAST)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "10")
        baking.allowed.set()
    assert [reply.result().json()["detail"] for reply in replies] == ["no land today"] * 2
    baking.error = None
    assert grow(client, SOUTH_EAST).json()["grown"] == [SOUTH_EAST]


@pytest.mark.slow
def test_a_runaway_client_meets_the_hourly_limit(make_client):
    client = make_client(max_grow_rate=256**2)
    assert grow(client, SOUTH_EAST).status_code == 200
    refused = grow(client, NORTH_WEST)
    assert refused.status_code == 429 and "WORLDBAKE_MAX_GROW_RATE" in refused.json()["detail"]
    assert HOUR / 2 < int(refused.headers["retry-after"]) < HOUR
    assert grow(client, SOUTH_EAST).status_code == 200  # baked land costs nothing


def test_the_hourly_allowance_refills_evenly_and_holds_an_hour():
    allowance = HourlyAllowance(100)
    allowance.take(100, 0)
    with pytest.raises(QueueFullError, match="Try again in 900 s"):
        allowance.take(50, HOUR / 4)
    allowance.take(50, HOUR / 2)
    allowance.take(100, 9 * HOUR)
    with pytest.raises(QueueFullError):
        allowance.take(1, 9 * HOUR)


def test_the_limits_on_disk_hold_for_requests_and_for_jobs(make_client, half):
    for limit, variable in (
        ({"max_world_bytes": world_bytes(half) + 100_000}, "WORLDBAKE_MAX_WORLD_BYTES"),
        ({"min_free_bytes": 1e18}, "WORLDBAKE_MIN_FREE_BYTES"),
    ):
        client = make_client(**limit)
        for reply in grow(client, NORTH_WEST), client.post("/v1/growths", json={"world": "half", "area": "all"}):
            assert reply.status_code == 507 and variable in reply.json()["detail"]
    assert len(client.get(HALF).json()["baked"]) == 3


@pytest.mark.parametrize(
    ("area", "words"),
    [
        ([0, 0, 2**31, 2**31], "over the limit of 65,536 for a request"),
        ([701, 0, 9, 9], "outside the world's 701 × 467 cells"),
        ([-9, 0, 9, 9], "outside the world"),
        ([0, 0, 0, 9], "area.2"),
        ([0, 0, 9], "area"),
        ([0.5, 0, 9, 9], "area.0"),
        ("all", "area"),
    ],
)
def test_a_bad_area_is_refused(make_client, area, words):
    reply = grow(make_client(max_grow_cells=256**2), area)
    assert reply.status_code == 422 and words in reply.json()["detail"]


def test_a_whole_world_has_nothing_to_grow_and_a_missing_one_is_404(client):
    assert client.post("/v1/worlds/island/grow", json={"area": NORTH_WEST}).json()["grown"] == []
    assert client.post("/v1/worlds/none/grow", json={"area": NORTH_WEST}).status_code == 404
    assert client.post("/v1/growths", json={"world": "none", "area": "all"}).status_code == 404


def test_a_job_is_admitted_by_what_it_bakes(make_client):
    client = make_client(max_cells=2 * 256**2)

    def refusal(collection, **body):
        reply = client.post(f"/v1/{collection}", json=body)
        return None if reply.status_code == 202 else reply.json()["detail"]

    vast = {"world": "vast", "set": {"size": 131_072, "region_size": 256}}
    assert "Set area to bake a part" in refusal("bakes", **vast)
    assert "area: its regions" in refusal("bakes", **vast, area=[0, 0, 600, 9])
    assert "is outside the world" in refusal("bakes", **vast, area=[200_000, 0, 9, 9])
    assert not refusal("bakes", **vast, area=[0, 0, 300, 9])
    rebake = {"world": "half", "set": {"size": [701, 467], "region_size": 256}, "area": [0, 0, 1, 1]}
    assert "with any that the world has already" in refusal("bakes", **rebake)
    assert "set max_regions" in refusal("growths", world="half", area="all")
    assert not refusal("growths", world="half", area="all", max_regions=2)
    client = make_client(max_work=1e5)
    assert "area: its work is" in refusal("growths", world="half", area="all")
    client = make_client()
    assert not refusal("bakes", world="frontier", recipe="frontier")
