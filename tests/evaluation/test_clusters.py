import numpy as np
import pytest

from floorjax.corpora.corpus import Corpus
from floorjax.evaluation.clusters import Blocks, Clusters
from floorjax.evaluation.truth import Truth
from floorjax.ingest.prepare import prepare
from floorjax.protocol.settings import Protocol
from floorjax.stats.bootstrap import Bootstrap
from tests.helpers import meeting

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
    draws = Clusters(Blocks.without_twins(np.arange(18).repeat(BLOCKS)), Protocol(), Bootstrap(draws=20)).draws(
        np.array(blocks, int)
    )
    assert (draws.clusters, draws.of_blocks, draws.too_few) == (clusters, of_blocks, too_few)
    assert len(draws.counts) == (1 if too_few else 21) and (draws.counts[:, :-1].sum(axis=1) == clusters).all()
    assert draws.sample(np.zeros(18 * BLOCKS), np.arange(18 * BLOCKS)).size[0] == 18 * BLOCKS


def test_one_conversation_on_several_microphones_is_one_cluster(tmp_path):
    recordings = [meeting(f"talk{seed}-{microphone}", 20, seed) for seed in range(3) for microphone in "abc"]
    data = prepare(Corpus("rttm", recordings), tmp_path, protocol=Protocol(block_ms=10_000))
    truth = Truth(data, data.names("all"))
    draws = Clusters(truth.blocks, data.protocol, Bootstrap()).draws(truth.events["response"]["block"])
    assert (draws.clusters, draws.of_blocks, draws.recordings) == (6, True, 3)
