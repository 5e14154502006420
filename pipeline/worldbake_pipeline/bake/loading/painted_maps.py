"""Turning the words in a painted map's legend into masks and zones, and refusing colours that have no legend."""

from collections.abc import Iterator

import numpy as np

from worldbake_pipeline.base.errors import InputError
from worldbake_pipeline.base.jit import Array
from worldbake_pipeline.base.validation import suggest_name
from worldbake_pipeline.elevation import pictures
from worldbake_pipeline.elevation.masks import is_picture
from worldbake_pipeline.recipe.features.built import Zone
from worldbake_pipeline.recipe.land import Mask
from worldbake_pipeline.recipe.model import SizedRecipe

WATERS = ("water", "sea", "lake")
UPLIFT = {"land": 0.0, "hills": 0.35, "mountains": 1.0}
CHECKED_PIXELS = 8192**2  # a service loads a recipe during the request
MISREAD_SHARE = 0.005


def _is_blue(colours: Array) -> Array:
    return colours[..., 2] - np.maximum(colours[..., 0], 0.75 * colours[..., 1]) > pictures.SAME_SHADE


def _refuse_colours(mask: Mask, key: str, white: str) -> None:
    """Raise if brightness says otherwise than the colours, where blue is water. `white` is land or water."""
    if not mask.file.is_file() or not is_picture(mask.file) or pictures.pixel_count(mask.file) > CHECKED_PIXELS:
        return
    if (pixels := pictures.read_pixels(mask.file)).shape[2] == 1 or pictures.is_silhouette(pixels):
        return
    colours, clear = pictures.sampled_colours(pixels, 256)
    colours = colours[~clear]
    is_white = (colours @ pictures.LUMINANCE > 127.5) != mask.invert
    is_blue, coloured = _is_blue(colours), np.ptp(colours, axis=1) > 64
    if is_blue.sum() > MISREAD_SHARE * clear.size:  # then all else is land
        misread = (is_white == (white == "water")) != is_blue
    else:  # any colour is paint, and should count as white
        misread = coloured & (is_white == mask.invert)
    if misread.sum() > max(MISREAD_SHARE * clear.size, 0.25 * min(is_blue.sum(), (~is_blue).sum())):
        listed = ", ".join(
            f'"{pictures.hex_colour(colour)}" = "{"water" if _is_blue(colour) else "land"}"'
            for colour in pictures.main_colours(colours)[:8]
        )
        raise InputError(
            f"{mask.file}: is in colour, and its brightness does not tell land from water. "
            f"Say what each colour is, as in {key}.legend = {{ {listed} }}."
        )


def _words(mask: Mask | None) -> dict[str, str]:
    return {colour: word for colour, word in ((mask and mask.legend) or {}).items() if isinstance(word, str)}


def _zones(mask: Mask, biomes: list[str]) -> Iterator[Zone]:
    """Each lies under all the later ones too, so that no gap opens between two."""
    for number, biome in enumerate(biomes):
        legend = {colour: float(word in biomes[number:]) for colour, word in (mask.legend or {}).items()}
        yield Zone(kind="zone", name=biome, biome=biome, mask=Mask(file=mask.file, legend=dict(legend)))


def _refuse_other_words(recipe: SizedRecipe, origin: str) -> None:
    masks = {f"masks.{name}": mask for name, mask in recipe.masks if name != "land"}
    masks |= {f"features: {zone.label}: mask": zone.mask for zone in recipe.drawn(Zone)}
    for key, mask in masks.items():
        for colour, word in _words(mask).items():
            raise InputError(f"{origin}: {key}.legend: {colour}: must be a number from 0 to 1, and not {word}")


def resolve_legends(recipe: SizedRecipe, origin: str) -> SizedRecipe:
    """The recipe with only numbers in its legends. A painted biome becomes a zone, and mountains `masks.uplift`."""
    _refuse_other_words(recipe, origin)
    generated = not recipe.landscape.supplied
    mask, key = (recipe.masks.land, "masks.land") if generated else (recipe.landscape.water, "landscape.water")
    if mask and not mask.legend:
        _refuse_colours(mask, key, "land" if generated else "water")
    if not (mask and mask.legend and (words := _words(mask))):
        return recipe
    known = [*WATERS, *(UPLIFT if generated else ["land"]), *recipe.life.biomes]
    for colour, word in words.items():
        if word not in known:
            raise InputError(f"{origin}: {key}.legend: {colour}: there is no {word}. {suggest_name(word, known)}")
    if mask.invert:
        raise InputError(f"{origin}: {key}.invert: has no meaning beside a legend that names land and water")
    wet = [*WATERS, *(name for name, biome in recipe.life.biomes.items() if biome.site in ("sea", "fresh_water"))]
    shades = mask.legend | {colour: float((word in wet) != generated) for colour, word in words.items()}
    biomes = [name for name in recipe.life.biomes if name in words.values() and name not in wet]
    section, changes = (
        "masks" if generated else "landscape",
        {key.partition(".")[2]: mask.model_copy(update={"legend": shades})},
    )
    if generated and not recipe.masks.uplift and any(UPLIFT.get(word) for word in words.values()):
        uplift = {colour: UPLIFT.get(str(word), 0.0) for colour, word in mask.legend.items()}
        changes["uplift"] = Mask(file=mask.file, legend=dict(uplift))
    for name in ("lakes", "deltas") if generated else ():  # there are no others than are painted, unless asked for
        if (settings := getattr(recipe, name)).count is None:
            recipe = recipe.model_copy(update={name: settings.model_copy(update={"count": 0})})
    features = (*_zones(mask, biomes), *recipe.features)
    return recipe.model_copy(
        update={section: getattr(recipe, section).model_copy(update=changes), "features": features}
    )
