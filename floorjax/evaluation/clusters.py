"""What the bootstrap draws for a metric: the recordings that hold its events or, if those are few, blocks of time."""

import dataclasses
import functools
from typing import NamedTuple, Self

import numpy as np

from floorjax.protocol.settings import LEAST_BLOCKS, Protocol
from floorjax.stats.bootstrap import Bootstrap
from floorjax.stats.ranking import Sample


@dataclasses.dataclass(frozen=True, eq=False)
class Draws:
    """Bootstrap draws of clusters. The first is the sample itself."""

    counts: np.ndarray  # (draws, columns): how often each cluster is drawn
    column_of_block: np.ndarray
    clusters: int = 0
    of_blocks: bool = False
    recordings: int = 0  # that the clusters lie in

    @property
    def too_few(self) -> bool:
        """Whether the clusters are too few for an interval."""
        return self.clusters < (LEAST_BLOCKS if self.of_blocks else 2)

    def sample(self, scores: np.ndarray, blocks: np.ndarray) -> Sample:
        """These scores, each in the cluster of its block."""
        return Sample(scores, self.column_of_block[blocks], self.counts)


class Blocks(NamedTuple):
    """Where each block of time lies. Twins, one conversation on several microphones, differ only in `recording`."""

    recording: np.ndarray
    conversation: np.ndarray
    stretch: np.ndarray  # numbers the blocks of all conversations

    @classmethod
    def without_twins(cls, recording: np.ndarray) -> Self:
        """From each block's recording."""
        return cls(recording, recording, np.arange(len(recording)))


class Clusters:
    """The draws for any metric of some recordings. Metrics whose events lie in the same clusters share them."""

    def __init__(self, blocks: Blocks, protocol: Protocol, bootstrap: Bootstrap) -> None:
        self.blocks, self.protocol, self.bootstrap = blocks, protocol, bootstrap
        self._draws = functools.cache(self._make_draws)

    def draws(self, blocks: np.ndarray) -> Draws:
        """For a metric whose events lie in these blocks."""
        recordings = np.unique(self.blocks.conversation[blocks])
        if len(recordings) >= self.protocol.least_recordings:
            return self._draws(tuple(recordings), False)
        return self._draws(tuple(np.unique(self.blocks.stretch[blocks])), True)

    def each_recording(self, recordings: int) -> Draws:
        """In place of draws, each recording alone."""
        return Draws(np.eye(recordings, dtype=np.int32), self.blocks.recording)

    def _make_draws(self, held: tuple[int, ...], of_blocks: bool) -> Draws:
        cluster_of_block = self.blocks.stretch if of_blocks else self.blocks.conversation
        # One more column, which every draw holds once, takes the blocks that have none of the metric's events.
        columns = np.where(np.isin(cluster_of_block, held), np.searchsorted(held, cluster_of_block), len(held))
        drawn = self.bootstrap.cluster_draws(len(held))[:, : len(held)]
        draws = Draws(
            counts=np.pad(drawn, ((0, 0), (0, 1)), constant_values=1),
            column_of_block=columns,
            clusters=len(held),
            of_blocks=of_blocks,
            recordings=len(np.unique(self.blocks.conversation[columns < len(held)])),
        )
        return dataclasses.replace(draws, counts=draws.counts[:1]) if draws.too_few else draws
