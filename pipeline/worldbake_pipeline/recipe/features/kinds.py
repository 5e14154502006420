"""Every kind of feature by its name, and an entry of `features`."""

from typing import Annotated, Any, get_args

from pydantic import (
    BeforeValidator,
    Discriminator,
    Tag,
)

from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.recipe.features.built import Mound, Road, Site, Structure, Zone
from worldbake_pipeline.recipe.features.drawn import DrawnFeature
from worldbake_pipeline.recipe.features.files import FeatureFile, Map
from worldbake_pipeline.recipe.features.landforms import (
    Gorge,
    Lake,
    Land,
    Pass,
    Peak,
    Plateau,
    Ridge,
    River,
    Valley,
    Waterfall,
)

ShapingFeature = Land | Peak | Ridge | Pass | Plateau | Valley | Gorge | Lake | River | Waterfall
LocalFeature = Site | Mound | Road | Zone
KINDS: dict[str, type[DrawnFeature]] = {
    model.__name__.lower(): model for model in get_args(ShapingFeature | LocalFeature | Structure | Map)
}


def kind_of(entry: Any) -> str:
    """The kind of an entry of `features`, or `file`."""
    keys = entry if isinstance(entry, dict) else vars(entry)
    return str(keys.get("kind", "file")).strip().lower()


def _known_kind(entry: Any) -> Any:
    if isinstance(entry, DrawnFeature | FeatureFile):
        return entry
    if not isinstance(entry, dict) or not entry.keys() & {"kind", "file"}:
        raise ValueError(f"must be a table with a `file`, or a `kind`: {', '.join(KINDS)}")
    if "kind" in entry and kind_of(entry) not in KINDS:
        raise ValueError(f"kind: there is no {kind_of(entry):.60}. {suggest_name(kind_of(entry), KINDS, 'kinds')}")
    return entry


FeatureEntry = Annotated[
    Annotated[Land, Tag("land")]
    | Annotated[Peak, Tag("peak")]
    | Annotated[Ridge, Tag("ridge")]
    | Annotated[Pass, Tag("pass")]
    | Annotated[Plateau, Tag("plateau")]
    | Annotated[Valley, Tag("valley")]
    | Annotated[Gorge, Tag("gorge")]
    | Annotated[Lake, Tag("lake")]
    | Annotated[River, Tag("river")]
    | Annotated[Waterfall, Tag("waterfall")]
    | Annotated[Site, Tag("site")]
    | Annotated[Mound, Tag("mound")]
    | Annotated[Road, Tag("road")]
    | Annotated[Zone, Tag("zone")]
    | Annotated[Structure, Tag("structure")]
    | Annotated[Map, Tag("map")]
    | Annotated[FeatureFile, Tag("file")],
    Discriminator(kind_of),
    BeforeValidator(_known_kind),
]
