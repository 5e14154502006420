"""Where a grid lies on the Earth."""

from pydantic import BaseModel


class Georeference(BaseModel):
    """Where on the Earth an elevation file lies."""

    crs: str | None  # WKT or an authority's code
    bounds: tuple[float, float, float, float]  # west, south, east and north, at the cells' outer edges
