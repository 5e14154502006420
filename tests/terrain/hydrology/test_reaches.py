"""Long profiles of one straight river, whose last node is in the sea."""

import numpy as np
import pytest

from worldbake_pipeline.terrain.hydrology.channels import reaches
from worldbake_pipeline.terrain.hydrology.channels.stems import Stems

INLAND = 2.0 * np.arange(500)[::-1]  # cells from the mouth


def course(surface, width, hard=(0, 0), lake=()):
    nodes, is_fixed = np.arange(INLAND.size), INLAND == 0
    is_fixed[list(lake)] = True
    return reaches.Course(
        Stems(INLAND + 50j, np.minimum(nodes + 1, nodes[-1]), 1.0 + nodes),
        np.full(nodes.size, float(width)),
        surface,
        is_fixed,
        np.where(is_fixed, surface, -np.inf),
        np.zeros(nodes.size, np.bool_),
        lambda heights: (heights >= hard[0]) & (heights < hard[1]),
        7,
        np.full(nodes.size, -np.inf),
        *np.zeros((3, nodes.size), np.bool_),
    )


def falls(surface):
    return np.flatnonzero(-np.diff(surface) >= reaches.LOWEST_FALL)


def test_a_large_river_lies_at_the_seas_level_far_inland_and_a_brook_does_not():
    river, brook = (reaches.level_reaches(course(0.015 * INLAND, width)) for width in (18, 2))
    assert INLAND[river == 0].max() > 550 > 10 * INLAND[brook == 0].max()
    assert (np.diff(river) <= 0).all() and (river <= 0.015 * INLAND).all() and not falls(river).size


def test_no_cut_drains_a_lake():
    surface = np.minimum(0.015 * INLAND, 6)
    cut = reaches.level_reaches(course(surface, 18, lake=np.flatnonzero(INLAND >= 400)))
    assert (cut[INLAND > 385] > 5.7).all() and (cut[INLAND < 300] == 0).all()


@pytest.mark.parametrize("bed", [(20, 24), (41, 46)])
def test_a_fall_stands_where_hard_rock_lies_on_soft(bed):
    surface = 0.08 * INLAND
    assert not falls(reaches.cut_falls(course(surface, 6), surface)).size
    cut = reaches.cut_falls(course(surface, 6, hard=bed), surface)
    (lip,) = falls(cut)
    assert cut[lip + 1] < bed[0] <= cut[lip] <= bed[1] + 0.5
    assert np.ptp(cut[lip + 1 : lip + 20]) == 0, "a gorge lies below it"


def test_a_hanging_valley_ends_in_one_fall():
    surface = 0.02 * INLAND + np.clip(INLAND - 300, 0, 20)
    cut = reaches.cut_falls(course(surface, 3), surface)
    (lip,) = falls(cut)
    assert cut[lip] - cut[lip + 1] > 17


def test_a_steep_stream_runs_in_uneven_steps():
    drops = -np.diff(reaches.cut_steps(course(0.2 * INLAND, 2), 0.2 * INLAND))
    assert (drops >= 0).all() and (drops == 0).mean() > 0.6
    assert drops[drops > 0].std() > 0.2 * drops[drops > 0].mean()
