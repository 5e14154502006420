"""The GeoJSON of rivers, lakes, deltas, towns, roads and drawn features."""

from typing import Any, Literal

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, create_model

GEOJSON = "application/geo+json"
Position = tuple[float, float]


class GeoJsonResponse(JSONResponse):
    media_type = GEOJSON


POINT = create_model("PointGeometry", type=Literal["Point"], coordinates=Position)
LINE = create_model("LineStringGeometry", type=Literal["LineString"], coordinates=list[Position])
POLYGON = create_model("PolygonGeometry", type=Literal["Polygon"], coordinates=list[list[Position]])
POLYGONS = create_model("MultiPolygonGeometry", type=Literal["MultiPolygon"], coordinates=list[list[list[Position]]])


class RiverProperties(BaseModel):
    """The values near the reach's lower end."""

    name: str = Field(description="That of the drawn river, or empty.")
    surface: float = Field(description="Metres.")
    width: float = Field(description="Metres, scaled for play.")
    depth: float = Field(description="Metres, scaled for play.")
    discharge: float = Field(description="m³/s.")
    order: int = Field(description="The Strahler order.")
    lake: int = Field(description="The `id` of the lake there, or −1.")
    form: int | None = Field(None, description="The kind of reach. Only generated land has this and the next five.")
    bend: float | None = Field(None, description="How tight the bend is, from −1 to 1; positive is clockwise on a map.")
    bank: float | None = Field(None, description="The slope of the outer bank.")
    shelf: float | None = Field(None, description="The slope of the inner bank, behind the bar.")
    bar: float | None = Field(None, description="Metres of bare sand or gravel.")
    valley: float | None = Field(None, description="Metres of shaped ground behind the bar.")
    from_node: int
    to_node: int = Field(description="The `from_node` of the reaches that continue it.")
    along: dict[str, list[float | None]] = Field(description="The numbers before `from_node`, at every vertex.")


class LakeProperties(BaseModel):
    name: str = Field(description="That of the drawn lake, or empty.")
    x: int
    z: int
    level: float = Field(description="Metres.")
    area: float = Field(description="m².")
    depth: float = Field(description="Metres.")
    volume: float = Field(description="m³.")
    inlets: int = Field(description="How many rivers end in it.")
    outlet: int = Field(description="The node at which its river starts, or −1.")


class DeltaProperties(BaseModel):
    x: float
    z: float
    area: float = Field(description="m² of new land.")
    sediment: float = Field(description="The river's load, in m³ a year.")
    mouths: int
    waves: float | None = Field(None, description="From 0, a bird's foot, to 1, a smooth arc.")
    lake: int = Field(description="The `id` of the lake that it is built in, or −1 for the sea.")


class TownProperties(BaseModel):
    name: str
    x: int
    z: int
    kind: str = Field(description="Where it stands: harbour, confluence, ford, lake, mountain or drawn.")
    radius: int = Field(description="Cells.")


class RoadProperties(BaseModel):
    length: float = Field(description="Metres.")
    baked: bool = Field(description="Whether all of its line is as built, and none as planned.")


class SketchProperties(BaseModel, extra="allow"):
    """The keys that a recipe's feature of this kind has, without its geometry."""

    kind: str
    name: str | None = None
    built: dict[str, Any] | None = Field(None, description="A site's level, or a road's line.")


def _collection(name: str, geometry: Any, properties: type[BaseModel]) -> type[BaseModel]:
    feature = create_model(f"{name}Feature", type=Literal["Feature"], id=int, geometry=geometry, properties=properties)
    fields: dict[str, Any] = {"numberMatched": int, "features": list[feature]}
    return create_model(f"{name}Collection", type=Literal["FeatureCollection"], **fields)


COLLECTIONS = {
    "rivers": _collection("River", LINE, RiverProperties),
    "lakes": _collection("Lake", POLYGONS | POINT, LakeProperties),
    "deltas": _collection("Delta", POINT, DeltaProperties),
    "towns": _collection("Town", POINT, TownProperties),
    "roads": _collection("Road", LINE, RoadProperties),
    "features": _collection("Sketch", POINT | LINE | POLYGON | None, SketchProperties),
}
