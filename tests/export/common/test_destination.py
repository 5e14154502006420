"""An export deletes only its own untouched files, and a failed one leaves nothing."""

import resource
import signal
from types import SimpleNamespace

import pytest

from tests.support import worldbake
from worldbake import InputError, StoreError, export, fluids
from worldbake_pipeline.export.common import host_files
from worldbake_pipeline.export.common.sidecar import read_sidecar
from worldbake_pipeline.recipe.exports import ENGINES, FORMATS

pytestmark = pytest.mark.slow

WINDOW = (300, 200, 40, 40)


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_folder_that_no_export_made_is_left_alone(island, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "world.mt").write_text("my server")
    before = contents(tmp_path)
    for out in (tmp_path / "mine", island.path):
        with pytest.raises(InputError, match="no export made"):
            export(island, "luanti", out, discard_changes=True)
    with pytest.raises(InputError, match="is a file"):
        export(island, "luanti", tmp_path / "mine" / "world.mt")
    assert contents(tmp_path) == before


def play(out):
    """Add what a Luanti server does, and return the files."""
    added = {name: name.encode() for name in ("auth.sqlite", "players.sqlite", "ipban.txt", "worldmods/shop/init.lua")}
    for name, content in (added | {"map.sqlite": b"a castle", "map.sqlite-journal": b"its tower"}).items():
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_bytes(content)
    return added


@pytest.mark.parametrize("name", ["map.sqlite", "players.sqlite"])
def test_an_export_that_was_played_in_is_refused(island, tmp_path, name):
    out = export(island, "luanti", tmp_path / "out", window=WINDOW)
    (out / name).write_bytes(b"a castle")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} was added or changed.*export to another place"):
        export(island, "luanti", out, window=WINDOW)
    assert contents(tmp_path) == before


def test_discarding_changes_keeps_the_servers_files_and_backs_up_the_played_map(island, tmp_path, caplog):
    out = export(island, "luanti", tmp_path / "out", window=WINDOW)
    fresh, added = (out / "map.sqlite").read_bytes(), play(out)
    (out / "world.mt").write_text("gameid = own\nbackend = leveldb\nauth_backend = postgresql\nload_mod_shop = true\n")
    (out / "schems").mkdir()
    (out / "worldmods" / "linked").symlink_to(tmp_path / "elsewhere")
    out.chmod(0o700)
    export(island, "luanti", out, window=WINDOW, discard_changes=True)
    assert {name: (out / name).read_bytes() for name in added} == added
    assert (out / "schems").is_dir() and (out / "worldmods" / "linked").is_symlink()
    assert (out / "map.sqlite").read_bytes() == fresh and not (out / "map.sqlite-journal").exists()
    settings = "gameid = minetest\nbackend = sqlite3\nauth_backend = postgresql\nload_mod_shop = true\n"
    assert (out / "world.mt").read_text() == settings and out.stat().st_mode & 0o777 == 0o700
    backup = tmp_path / "out.~1~"
    assert sorted(path.name for path in backup.iterdir()) == ["map.sqlite", "map.sqlite-journal", "world.mt"]
    assert str(backup) in caplog.text and not added.keys() & read_sidecar(out)["files"].keys()

    (out / "map.sqlite").write_bytes(b"a bridge")
    export(island, "hdf5", out, window=WINDOW, discard_changes=True)
    assert {name: (out / name).read_bytes() for name in added} == added and not (out / "map_meta.txt").exists()
    assert [(tmp_path / f"out.~{n}~" / "map.sqlite").read_bytes() for n in (1, 2)] == [b"a castle", b"a bridge"]


def test_added_files_in_the_way_of_the_new_export_are_backed_up(island, tmp_path):
    out = export(island, "hdf5", tmp_path / "out", window=WINDOW)
    mine = ("map.sqlite", "worldmods", "world.mt/notes.txt")
    for name in mine:
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text(name)
    export(island, "luanti", out, window=WINDOW, discard_changes=True)
    assert contents(out) == contents(export(island, "luanti", tmp_path / "fresh", window=WINDOW))
    assert [(tmp_path / "out.~1~" / name).read_text() for name in mine] == list(mine)


@pytest.mark.parametrize("swapped", [False, True])
def test_a_kill_while_the_folders_are_swapped_loses_nothing(island, tmp_path, swapped):
    added = play(out := export(island, "luanti", tmp_path / "out", window=WINDOW))
    (tmp_path / ".out.exporting").mkdir()
    out.rename(tmp_path / ".out.exporting" / "old")
    if swapped:
        export(island, "luanti", tmp_path / "new", window=WINDOW).rename(out)
    with pytest.raises(InputError, match="was added or changed"):
        export(island, "luanti", out, window=WINDOW)
    assert {name: (out / name).read_bytes() for name in added} == added
    assert ((tmp_path / "out.~1~" if swapped else out) / "map.sqlite").read_bytes() == b"a castle"
    assert not (tmp_path / ".out.exporting").exists()


@pytest.mark.parametrize("platform", ["linux", "darwin"])
@pytest.mark.parametrize(("host", "name"), [("luanti", "map.sqlite"), ("minecraft", "session.lock")])
def test_a_world_that_a_game_has_open_is_never_replaced(island, tmp_path, monkeypatch, host, name, platform):
    monkeypatch.setattr(host_files, "sys", SimpleNamespace(platform=platform))
    out = export(island, host, tmp_path / "out", window=WINDOW)
    with (out / name).open("ab"), pytest.raises(InputError, match=f"a running game has {name} open"):
        export(island, host, out, window=WINDOW, discard_changes=True)
    export(island, host, out, window=WINDOW, discard_changes=True)


def test_a_new_export_drops_stale_tiles_and_keeps_the_editors_settings(island, tmp_path):
    out = export(island, "unity", tmp_path / "out", window=WINDOW, tile_size=33)
    (out / "height" / "height_0_0.raw.meta").write_text("guid: 1")
    export(island, "unity", out, window=WINDOW)
    assert sorted(path.name for path in (out / "height").iterdir()) == ["height_0_0.raw", "height_0_0.raw.meta"]


def test_a_godot_project_that_was_only_opened_is_replaced_and_keeps_its_settings(island, tmp_path):
    out = export(island, "godot", tmp_path / "out", window=WINDOW)
    (out / ".godot").mkdir()
    for name in (names := ("project.godot", ".godot/export_credentials.cfg", "worldbake/world.gd.uid", "gone.import")):
        (out / name).write_text("the editor's")
    export(island, "godot", out, window=WINDOW)
    assert {(out / name).read_text() for name in names} == {"the editor's"} and list(tmp_path.iterdir()) == [out]
    (out / "world.tscn").write_text("a castle")
    with pytest.raises(InputError, match=r"world\.tscn was added or changed"):
        export(island, "godot", out, window=WINDOW)


def test_an_earlier_revision_can_be_exported(island_copy, tmp_path):
    fluids.edit(island_copy.path, [{"x": 310, "y": 3, "z": 210, "block": "sand"}])
    latest, first, of_open = (
        read_sidecar(export(world, "hdf5", tmp_path / "out", window=WINDOW, revision=revision))
        for world, revision in ((island_copy.path, None), (island_copy.path, 1), (island_copy, 2))
    )
    assert (latest["revision"], first["revision"]) == (2, 1) and of_open == latest and first["files"] != latest["files"]
    assert first == read_sidecar(export(island_copy, "hdf5", tmp_path / "out", window=WINDOW))


@pytest.mark.parametrize("host", ENGINES)
def test_an_engines_progress_has_one_total(island, tmp_path, host):
    calls = []
    export(island, host, tmp_path / "out", window=(0, 0, 260, 9), progress=lambda *call: calls.append(call))
    assert {total for _, total in calls} == {calls[-1][0]}


def test_an_interrupted_export_leaves_the_earlier_one(island, tmp_path):
    def interrupt(done, _):
        if done:
            raise KeyboardInterrupt

    export(island, "geotiff", tmp_path / "out", window=WINDOW)
    before = contents(tmp_path)
    for out in (tmp_path / "out", tmp_path / "new" / "folders"):
        with pytest.raises(KeyboardInterrupt):
            export(island, "hdf5", out, progress=interrupt)
    assert contents(tmp_path) == before


def test_two_exports_never_share_a_folder(island, tmp_path):
    def meanwhile(*_):
        with pytest.raises(StoreError, match="another export"):
            export(island, "geotiff", tmp_path / "out", window=WINDOW)

    assert (export(island, "hdf5", tmp_path / "out", window=WINDOW, progress=meanwhile) / "world.h5").exists()


def test_what_a_killed_export_left_is_cleared(island, tmp_path):
    (tmp_path / ".out.exporting" / "new").mkdir(parents=True)
    (tmp_path / ".out.exporting" / "new" / "half.tif").touch()
    out = export(island, "hdf5", tmp_path / "out", window=WINDOW)
    assert list(tmp_path.iterdir()) == [out] and not (out / "half.tif").exists()


@pytest.mark.parametrize("host", FORMATS)
def test_a_disk_that_fills_gives_an_error_and_leaves_nothing(island, tmp_path, host):
    window = (200, 100, 300, 300)
    largest = max(path.stat().st_size for path in export(island, host, tmp_path / "ok", window=window).rglob("*.*"))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    for room in (largest // 2, largest - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
        try:
            with pytest.raises(StoreError, match="cannot be written"):
                export(island, host, tmp_path / "out", window=window)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        assert [path.name for path in tmp_path.iterdir()] == ["ok"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"format": "unty"}, "format: .*'unity'"),
        ({"window": (690, 0, 20, 20)}, "window: .*inside the world's 701 × 467"),
        ({"tile_size": 1024}, "tile_size: unity takes 33, "),
        ({"revision": 7}, "revision: .* has no revision 7"),
        ({"revision": "1"}, "revision: must be a whole number"),
        ({"fit": True, "tile_size": 33}, "fit: .* leave out tile_size"),
        ({"format": "gltf", "max_error": 0}, "max_error: "),
        ({"format": "luanti", "layers": ["height"]}, "layers: applies to unity"),
        ({"step": 2}, "step: applies to gltf"),
        ({"format": "gltf", "step": 3}, "step: must be a power of two"),
        ({"format": "luanti", "mapping": "absent.toml"}, "absent.toml: cannot be read"),
    ],
)
def test_bad_options_are_explained(island, tmp_path, options, problem):
    with pytest.raises(InputError, match=problem):
        export(island, **{"format": "unity", "out": tmp_path / "out"} | options)
    assert not any(tmp_path.iterdir())


def test_the_command_shows_progress_and_refuses_with_status_2(island, tmp_path):
    options = ["--window", "0,0,65,40", "--revision", "1", "--layers", "puddles,saturation", "--layers", "plants"]
    done = worldbake("export", island.path, "--format", "Unity", "--out", tmp_path / "out", *options)
    assert done.returncode == 0 and "2/2" in done.stderr and "worldbake-export.json" in done.stdout
    assert len(list((tmp_path / "out").glob("layer_*"))) == 3
    assert (tmp_path / "out" / "height" / "height_0_0.raw").stat().st_size == 2 * 65**2
    refused = worldbake("export", island.path, "--format", "unity", "--out", tmp_path)
    assert refused.returncode == 2 and "no export made" in refused.stderr
