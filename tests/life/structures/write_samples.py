"""Write `written/` again: python -m tests.life.structures.write_samples

It needs mcschematic 11.4.4, nucleation 0.2.18, litemapy 0.11.0b0 and py-vox-io 0.1, which the project does not install.
"""

import litemapy
import mcschematic
import nucleation
from pyvox.models import Color, Model, Size, Vox, Voxel
from pyvox.writer import VoxWriter

from tests.life.structures.samples import CHEST, SIZE, WRITTEN, sample
from worldbake_pipeline.recipe.block_states import split_block

version_2, version_3 = mcschematic.MCSchematic(), nucleation.Schematic("sample")
region = litemapy.Region(0, 0, 0, *SIZE)
backward = litemapy.Region(30, 9, 20, *(-side for side in SIZE))
for (x, y, z), text in sample().items():
    items = '{Items:[{Slot:3b,id:"minecraft:diamond",Count:5b}]}' * ((x, y, z) == CHEST)
    version_2.setBlock((x, y, z), text + items)
    version_3.set_block(x, y, z, text + items)
    name, properties = split_block(text)
    region[x, y, z] = litemapy.BlockState(name, **properties)
    backward[x + 1 - SIZE[0], y + 1 - SIZE[1], z + 1 - SIZE[2]] = region[x, y, z]
WRITTEN.mkdir(exist_ok=True)
version_2.save(str(WRITTEN), "version_2", mcschematic.Version.JE_1_20_4)
(WRITTEN / "version_3.schem").write_bytes(version_3.to_schematic_version("v3"))
backward.as_schematic("sample").save(str(WRITTEN / "backward.litematic"))
region.to_structure_nbt().save(str(WRITTEN / "structure.nbt"))

# A red post in the south-west, with a blue arm to the east and a white one to the north.
voxels = [Voxel(0, 0, z, 1) for z in range(4)] + [Voxel(1, 0, 3, 2), Voxel(2, 0, 3, 2), Voxel(0, 1, 0, 3)]
colours = [Color(200, 30, 30, 255), Color(40, 60, 190, 255), *[Color(250, 250, 250, 255)] * 254]
VoxWriter(str(WRITTEN / "post.vox"), Vox([Model(Size(8, 8, 8), voxels)], colours)).write()
