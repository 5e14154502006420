"""Single chunks, which are most of a game's requests, answered ahead of FastAPI's routing and validation."""

import re
from typing import NamedTuple

from cachetools import LRUCache
from starlette.types import ASGIApp, Receive, Scope, Send

from worldbake_api.caching import REVISION_HEADER, cache_control, etag_matches
from worldbake_api.snapshots import FileStamps, OpenWorlds, Snapshot, stamps_unchanged
from worldbake_pipeline.base.errors import NotBakedError, StoreError
from worldbake_pipeline.store.format.compression import inflate
from worldbake_pipeline.store.format.layers import VOXEL_LAYERS

ROUTE = "/v1/worlds/{world}/chunks/{cx}/{cy}/{cz}/{layer}"
CACHE_BYTES, ENTRY_OVERHEAD_BYTES = 64 << 20, 1024
MAX_KEY_HEADER_BYTES = 200  # bytes of a request's headers in a `CacheKey`. With more, the reply is not cached.
AT_ONCE = "worldbake.at_once"  # a scope key: answer only from memory, and never call the app
_PATH = re.compile(
    rf"/v1/worlds/([^/]+)/chunks/([0-9]{{1,6}})/([0-9]{{1,6}})/([0-9]{{1,6}})/({'|'.join(VOXEL_LAYERS)})"
)
_QUERY = re.compile(rb"(?:revision=([0-9]{1,9})(?:&fingerprint=([0-9a-f]{16}))?)?")
_DEFLATE = re.compile(rb"\bdeflate\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))", re.IGNORECASE)
_REVISION_HEADER = REVISION_HEADER.encode()


CacheKey = tuple[str, bytes, bytes, bytes]  # path, query, Accept-Encoding and If-None-Match


class ChunkReply(NamedTuple):
    status: int
    headers: tuple[tuple[bytes, bytes], ...]  # the garbage collector stops tracking a tuple, but not a list
    body: bytes


class CachedChunkReply(NamedTuple):
    """A reply, which is valid while these file stamps are unchanged."""

    stamps: FileStamps
    reply: ChunkReply


def chunk_reply(scope: Scope, snapshot: Snapshot, digest: int, stream: bytes, caching: str) -> ChunkReply:
    """The stored zlib stream for a client that accepts deflate, and the inflated bytes for any other."""
    given, tag = dict(scope["headers"]), f"{digest:016x}"
    deflated = _DEFLATE.search(given.get(b"accept-encoding", b""))
    headers = [
        (b"etag", (f'"{tag}-deflate"' if deflated else f'"{tag}"').encode()),
        (b"cache-control", caching.encode()),
        (b"vary", b"accept-encoding"),
        (_REVISION_HEADER, b"%d" % snapshot.manifest.revision),
    ]
    if b"if-none-match" in given and etag_matches(given[b"if-none-match"].decode("latin-1"), tag):
        return ChunkReply(304, tuple(headers), b"")
    if deflated:
        headers.append((b"content-encoding", b"deflate"))
    body = stream if deflated else inflate(stream)
    headers += (b"content-type", b"application/octet-stream"), (b"content-length", b"%d" % len(body))
    return ChunkReply(200, tuple(headers), body)


class FastChunks:
    """Answers when the manifest and the file's index are in memory. All else, errors too, is left to the route."""

    def __init__(self, app: ASGIApp, worlds: OpenWorlds, private: bool) -> None:
        self._app, self._worlds = app, worlds
        self._caching = cache_control(False, private), cache_control(True, private)
        # Many players ask for the same chunks. A reply is valid for as long as its revision is.
        self._cache: LRUCache[CacheKey, CachedChunkReply] = LRUCache(
            CACHE_BYTES, lambda cached: ENTRY_OVERHEAD_BYTES + len(cached.reply.body)
        )
        self._asked_once = set[int]()  # hashes of keys

    def _is_worth_caching(self, key: CacheKey) -> bool:
        """True from the second request: caching costs time and memory, and an explorer asks for each chunk once."""
        if (key_hash := hash(key)) in self._asked_once:
            return len(key[2]) + len(key[3]) < MAX_KEY_HEADER_BYTES
        if len(self._asked_once) >= CACHE_BYTES // ENTRY_OVERHEAD_BYTES:
            self._asked_once.clear()
        self._asked_once.add(key_hash)
        return False

    def _reply(self, scope: Scope) -> ChunkReply | None:
        given = dict(scope["headers"])
        key = scope["path"], scope["query_string"], given.get(b"accept-encoding", b""), given.get(b"if-none-match", b"")
        if (cached := self._cache.get(key)) and stamps_unchanged(cached.stamps):
            return cached.reply
        if not ((path := _PATH.fullmatch(scope["path"])) and (query := _QUERY.fullmatch(scope["query_string"]))):
            return None
        position = int(path[2]), int(path[3]), int(path[4])
        snapshot, stamps = self._worlds.cached(path[1], int(query[1]) if query[1] else None) or (None, ())
        if not (snapshot and snapshot.contains(*position)):
            return None
        if query[2] and query[2].decode() != snapshot.fingerprint:
            return None
        try:
            if not snapshot.voxels.is_ready(position[0], position[2]):
                return None
            reply = chunk_reply(
                scope, snapshot, *snapshot.voxels.stream(path[5], *position), self._caching[bool(query[2])]
            )
        except (NotBakedError, StoreError):
            return None
        if stamps and self._is_worth_caching(key):
            self._cache[key] = CachedChunkReply(stamps, reply)
        return reply

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or not (reply := self._reply(scope)):
            return None if AT_ONCE in scope else await self._app(scope, receive, send)
        scope["worldbake.route"] = ROUTE
        await send({"type": "http.response.start", "status": reply.status, "headers": list(reply.headers)})
        await send({"type": "http.response.body", "body": reply.body})
