"""level.dat: the spawn, and a generator for whatever lies beyond the export."""

import gzip
import re
from collections.abc import Sequence

from nbtlib import Byte, Compound, Int, List, Long, String

from worldbake_pipeline.export.minecraft.anvil import COMPOUND, DATA_VERSION, VERSION_NAME
from worldbake_pipeline.export.minecraft.states import nbt_payload

ANVIL = 19133
MORNING = 1000


def _dimension(name: str, kind: str, **generator: object) -> Compound:
    return Compound(type=String(f"minecraft:{name}"), generator=Compound(type=String(f"minecraft:{kind}"), **generator))


def flat_overworld(layers: Sequence[tuple[str, int]], biome: str) -> Compound:
    """`layers` are blocks and their thicknesses, from the host's floor up. Strongholds in them lead to the End.

    From about 1.21.3 this generator reports a sea level of −63, so it is used only where the usual one cannot be.
    """
    flat = Compound(
        biome=String(biome),
        lakes=Byte(0),
        features=Byte(0),
        structure_overrides=List[String]([String("minecraft:strongholds")] if len(layers) > 1 else []),
        layers=List[Compound](
            Compound(block=String(block.partition("[")[0]), height=Int(height)) for block, height in layers
        ),
    )
    return _dimension("overworld", "flat", settings=flat)


def _noise_dimension(name: str, preset: str) -> Compound:
    biomes = Compound(type=String("minecraft:multi_noise"), preset=String(f"minecraft:{preset}"))
    return _dimension(name, "noise", settings=String(f"minecraft:{preset}"), biome_source=biomes)


def level_file(name: str, seed: int, spawn: Sequence[int], overworld: Compound | None) -> bytes:
    """With no `overworld`, the game's usual generator makes it."""
    end = Compound(type=String("minecraft:the_end"))
    dimensions = {
        "minecraft:overworld": overworld or _noise_dimension("overworld", "overworld"),
        "minecraft:the_nether": _noise_dimension("the_nether", "nether"),
        "minecraft:the_end": _dimension("the_end", "noise", settings=String("minecraft:end"), biome_source=end),
    }
    data = Compound(
        version=Int(ANVIL),
        DataVersion=Int(DATA_VERSION),
        Version=Compound(Id=Int(DATA_VERSION), Name=String(VERSION_NAME), Series=String("main"), Snapshot=Byte(0)),
        LevelName=String(re.sub("[^\x01-\ud7ff\ue000-\uffff]", "?", name)),  # Java's UTF-8 differs past these
        initialized=Byte(1),  # or the game would choose a spawn of its own
        **{f"Spawn{axis}": Int(value) for axis, value in zip("XYZ", spawn, strict=True)},
        GameType=Int(0),
        Difficulty=Byte(2),
        allowCommands=Byte(1),
        Time=Long(0),
        DayTime=Long(MORNING),
        LastPlayed=Long(0),
        # If water made new sources, it would fill in the rivers' steps once it was updated.
        GameRules=Compound(spawnRadius=String("0"), waterSourceConversion=String("false")),
        DataPacks=Compound(Enabled=List[String]([String("vanilla")]), Disabled=List[String]()),
        DragonFight=Compound(NeedsStateScanning=Byte(1), DragonKilled=Byte(0), PreviouslyKilled=Byte(0)),
        WorldGenSettings=Compound(
            seed=Long(seed - (seed >> 63 << 64)),  # ours is unsigned, and Java's signed
            generate_features=Byte(1),
            bonus_chest=Byte(0),
            dimensions=Compound(dimensions),
        ),
    )
    return gzip.compress(bytes([COMPOUND, 0, 0]) + nbt_payload(Compound(Data=data)), mtime=0)
