"""The routes that need no token. When the service has one, every route that is not listed here needs it."""

import re

# Pages and probes, which hold no data.
PAGES = ("/", "/viewer/{name:path}", "/docs", "/docs/{name}", "/openapi.json", "/healthz", "/readyz")
_WORLD = (
    *("", "/spawn", "/palette", "/layers", "/life", "/instances", "/point", "/revisions", "/changes"),
    *("/tiles/{layer}/{zoom}/{x}/{z}.{format}", "/tiles/{layer}.json", "/style.json"),
    *("/chunks", "/chunks/{cx}/{cy}/{cz}/{layer}", "/block_states", "/columns/{cx}/{cz}"),
    *("/rivers", "/lakes", "/deltas", "/towns", "/roads", "/structures", "/features", "/exports", "/exports/{name}"),
    *(f"/fluids{query}" for query in ("", "/atlas.png", "/surface", "/current", "/depth", "/body", "/ray")),
)
# These need the token only with `private_reads`. The metrics are counts, and name no job or world.
READS = (
    *(f"/v1/worlds/{{world}}{path}" for path in _WORLD),
    *("/v1/worlds", "/v1/presets", "/v1/recipes/schema", "/metrics"),
    *("/v1/unbounded", "/v1/unbounded/{world}", "/v1/unbounded/{world}/tiles/{layer}/{x}/{z}.{format}"),
)
POSTED_READS = ("/v1/worlds/{world}/points",)


def _pattern(*templates: str) -> re.Pattern[str]:
    escaped = "|".join(templates).replace(".", r"\.")
    return re.compile("(?:{})/?".format(re.sub(r"{\w+(:path)?}", lambda part: ".*" if part[1] else "[^/]+", escaped)))


_PAGES, _PUBLIC = {"GET": _pattern(*PAGES)}, {"GET": _pattern(*READS, *PAGES), "POST": _pattern(*POSTED_READS)}


def is_public(method: str, path: str, private_reads: bool = False) -> bool:
    """`path` is a request's, or a route's template."""
    pattern = (_PAGES if private_reads else _PUBLIC).get(method)
    return bool(pattern and pattern.fullmatch(path))
