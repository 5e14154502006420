"""A real Luanti server, with a service that hangs or sends what it should not."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.export.luanti.live.game import LiveGame
from tests.export.luanti.live.scene import TOKEN, live_game
from worldbake import export
from worldbake_pipeline.export.luanti.live.columns import VOLUME
from worldbake_pipeline.export.luanti.live.packets import Header, deflate, pack, unpack

pytestmark = pytest.mark.slow

CODE = "rawset(_G, 'has_run', true)"


class Request(Header):
    column: str


def column(key, names=("air", CODE), plane=b"\1" * VOLUME):
    return pack({"column": key, "stamp": CODE, "revision": 1, "names": names}, [b"", deflate(plane), b"", b""])


# By the x of the column that is asked for. The last is whole, and only names a node that no game has.
REPLIES = {
    0: lambda key: f"{CODE} return {{}}".encode(),
    1: lambda key: column(key)[:-9],
    2: lambda key: column("9_9"),
    3: lambda key: column(key, plane=b"short"),
    4: lambda key: column(key, names=[{}, 7]),
    5: None,
    6: column,
}


@pytest.fixture
def bad_service():
    done, asked = threading.Event(), []

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, body):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.reply(200, f"{CODE} return {{revision = 1}}".encode())

        def do_POST(self):
            key = unpack(self.rfile.read(int(self.headers["Content-Length"])), Request, "body")[0].column
            asked.append(key)
            x, z = map(int, key.split("_"))
            if z or x not in REPLIES:
                self.reply(500, f'{{"detail": "{self.headers["Authorization"]}\nERROR: forged"}}'.encode())
            elif REPLIES[x]:
                self.reply(200, REPLIES[x](key))
            else:
                done.wait()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        done.set()
        server.shutdown()


def test_no_reply_is_run_and_none_stops_the_game(baked, bad_service, tmp_path):
    url, asked = bad_service
    with live_game(baked, url, tmp_path / "game") as game:
        game.emerge((0, -100, 0), (80 * max(REPLIES), -100, 0))
        game.until(f"minetest.get_node(vector.new({80 * max(REPLIES)}, -100, 0)).name == 'default:stone'")
        game.until(f"worldbake.live_status().owed == {max(REPLIES)} and worldbake.live_status().working == 1")
        assert {f"{x}_0" for x in REPLIES} <= set(asked)
        for x in range(max(REPLIES)):
            assert game.lua(f"return minetest.get_node(vector.new({80 * x}, -100, 0)).name") == "worldbake:pending"
        assert not game.lua("return rawget(_G, 'has_run')")
        assert "a reply of the service is damaged" in game.log and "Bearer [token] ERROR: forged" in game.log
        assert TOKEN not in game.log
        game.crash_at_exit()  # the log has the word ERROR


@pytest.mark.parametrize(
    ("settings", "advice"),
    [({"secure.http_mods": ""}, "Add worldbake to the setting"), ({"num_emerge_threads": 2}, "must be 1")],
)
def test_a_server_that_is_set_up_wrongly_says_how_to_mend_it(baked, bad_service, tmp_path, settings, advice):
    game = LiveGame(export(baked, "luanti", tmp_path / "game", live=bad_service[0]), **settings)
    with pytest.raises(AssertionError, match=advice), game:
        game.lua("")
