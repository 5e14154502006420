import numpy as np
import pytest

from worldbake_pipeline.grids.flow_routing import border, drained_cells, route
from worldbake_pipeline.terrain.hydrology.morphometry import drainage_metrics
from worldbake_pipeline.terrain.landscape.stream_power import TALUS, relax


def steady(uplift):
    heights = np.random.default_rng(1).random((150, 170), np.float32) * ~border((150, 170))
    flow = route(heights, border(heights.shape))
    area, rock = drained_cells(flow), np.full(heights.size, uplift, np.float32)
    for _ in range(600):
        relax(heights.ravel(), flow.receivers, flow.order, area, rock, 170, 1.0, 0.45, np.inf)
    return heights, flow._replace(filled=heights), area


def test_relaxation_reaches_the_analytical_steady_state():
    heights, flow, area = steady(2.0)
    cells, receivers = flow.order, flow.receivers[flow.order]
    runs = np.hypot(*np.subtract(np.divmod(cells, 170), np.divmod(receivers, 170)))
    law = 2.0 / np.sqrt(area[cells])
    assert (heights.ravel()[cells] - heights.ravel()[receivers]) / runs == pytest.approx(
        law / (1 + law / TALUS), rel=2e-3
    )


def test_the_measured_concavity_is_the_exponent_of_the_law():
    heights, flow, _ = steady(0.2)
    assert drainage_metrics(flow, heights)["concavity"] == pytest.approx(0.5, abs=0.01)
