import numpy as np
import pytest

from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.terrain.hydrology.graph import RiverGraph
from worldbake_pipeline.terrain.hydrology.lakes import SEA_BODY
from worldbake_pipeline.terrain.hydrology.river_table import UnlevelledRivers, level_rivers


@pytest.mark.parametrize("on_delta", [False, True])
def test_a_channel_that_brushes_the_sea_goes_on_at_its_level(on_delta):
    """Its cell there shows the sea's surface, so any higher water further down would be a rise."""
    nodes, nothing = np.arange(10), np.float32(-np.inf)
    graph = RiverGraph.of_trees(10.0 + 3 * nodes, np.full(10, 10.0), 1e4 * (nodes == 0), nodes + 1, nodes[:-1])
    rivers = UnlevelledRivers(
        graph,
        sources=nodes == 0,
        wanted=np.full(10, 0.5, np.float32),
        entered=np.where(on_delta & (nodes > 1) & (nodes < 9), np.float32(0), nothing),
        body=SEA_BODY * (nodes == 9),
        flooded=np.where(np.isin(nodes, (4, 9)), np.float32(0), nothing),
    )
    surface = level_rivers(load_recipe("island"), rivers, np.array([nothing, 0], np.float32))["surface"]
    assert (surface[:4] > 0).all() and surface[4:].tolist() == [0] * 6
