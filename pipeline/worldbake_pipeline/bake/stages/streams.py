"""The streams stage of a refined world that is baked whole: writes its trunks and streams as one network file."""

from worldbake_pipeline.bake.plan import Plan, Task
from worldbake_pipeline.bake.stages.refined_tiles import RiverSegments
from worldbake_pipeline.bake.stages.rivers import summarize_network
from worldbake_pipeline.store.files import put
from worldbake_pipeline.store.format.hdf5 import file_image, read_all
from worldbake_pipeline.store.reading.network import with_streams
from worldbake_pipeline.store.task_records import TaskRecord

# The one table is made in memory, so a world of more cells keeps its streams by tile even when it is baked whole.
MAX_JOINED_CELLS = 32768**2


def run(plan: Plan, task: Task) -> TaskRecord:
    trunks, size = plan.record("rivers"), plan.recipe.cell_size
    network, attributes = read_all(plan.folder, trunks.files["network"])
    network = with_streams(plan.folder, network, RiverSegments(plan, plan.tiers).stream_files(plan.window), size)
    stored = put(plan.folder, "network", file_image(network, attributes))
    return TaskRecord(files={"network": stored}, facts=trunks.facts | summarize_network(network, size))
