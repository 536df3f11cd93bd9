import numpy as np
import pytest

from floorjax.evaluation.clusters import Clusters
from floorjax.protocol.settings import Protocol
from floorjax.stats.bootstrap import Bootstrap

BLOCKS = 3  # of each of 18 recordings


@pytest.mark.parametrize(
    ("blocks", "clusters", "of_blocks", "too_few"),
    [
        (range(8 * BLOCKS), 8, False, False),
        (range(7 * BLOCKS), 21, True, False),  # however many other recordings there are
        (range(10), 10, True, False),
        (range(9), 9, True, True),
        ([], 0, True, True),
    ],
)
def test_clusters_are_counted_by_those_that_hold_the_events(blocks, clusters, of_blocks, too_few):
    draws = Clusters(np.arange(18).repeat(BLOCKS), Protocol(), Bootstrap(draws=20)).draws(np.array(blocks, int))
    assert (draws.clusters, draws.of_blocks, draws.too_few) == (clusters, of_blocks, too_few)
    assert len(draws.counts) == (1 if too_few else 21) and (draws.counts[:, :-1].sum(axis=1) == clusters).all()
    assert draws.sample(np.zeros(18 * BLOCKS), np.arange(18 * BLOCKS)).size[0] == 18 * BLOCKS
