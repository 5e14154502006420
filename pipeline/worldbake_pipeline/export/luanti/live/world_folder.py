"""The folder of a live world. It has no map: its mod fetches the land as players come."""

import re
from urllib.parse import quote

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.export.common.context import Export, SidecarFields
from worldbake_pipeline.export.luanti.layout import WATER_LEVEL
from worldbake_pipeline.export.luanti.live.columns import SLOPE
from worldbake_pipeline.export.luanti.live.layout import LiveLayout
from worldbake_pipeline.export.luanti.live.merging import HALO
from worldbake_pipeline.export.luanti.terrain import HEADROOM, MARGIN, LuantiTerrain
from worldbake_pipeline.export.luanti.world_files import FOLDER, write_world_files
from worldbake_pipeline.store.reading.spawn import find_spawn

SERVER_SETTINGS = """\
# Start the server with --config and this file, or copy its lines into your own.
secure.http_mods = worldbake
# worldbake.token = the service's WORLDBAKE_TOKEN, if it has one

# Remove these two lines to let other machines join.
bind_address = 127.0.0.1
ipv6_server = false
"""


def split_url(url: str, name: str) -> tuple[str, str]:
    """The service's URL and the world's path in it. A URL that names no world stands for the world `name`."""
    named = re.fullmatch(r"(.+)(/v1/worlds/[^/]+)", url := url.rstrip("/"))
    return (named[1], named[2]) if named else (url, f"/v1/worlds/{quote(name, safe='')}")


def write_live_world(export: Export, terrain: LuantiTerrain, url: str) -> SidecarFields:
    if terrain.endless:
        raise InputError("endless: does not go with live. A live world has a wall, and can fill the whole map.")
    (service, path), layout = split_url(url, export.world.path.name), terrain.layout
    live = {
        "service": service,
        "path": path,
        "origin": dict(zip("xyz", layout.origin, strict=True)),
        "top": layout.floor + export.world.manifest.voxel_height + HEADROOM,
        "water_level": WATER_LEVEL,
        "halo": HALO,
        "reach": MARGIN + SLOPE,
    }
    export.path(f"{FOLDER}/layout.json").write_bytes(LiveLayout.of(terrain, export.settings).model_dump_json().encode())
    export.path("luanti.conf").write_bytes(SERVER_SETTINGS.encode())
    return write_world_files(export, terrain, find_spawn(export.world, export.window), live) | {"live": service + path}
