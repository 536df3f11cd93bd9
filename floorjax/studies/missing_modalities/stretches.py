"""Drops stretches of one input from a frozen model, batch by batch. The valid rows stay the same."""

import functools
import zlib
from collections.abc import Mapping

import numpy as np

from floorjax.input_pipeline.columns import view_names
from floorjax.models.objective import Batch
from floorjax.runs.run import Run
from floorjax.store.prepared import PreparedDataset
from floorjax.transforms.blocks import draw_blocks
from floorjax.transforms.masked import Masked
from floorjax.transforms.missing import dropped

SEGMENT_ROWS = 50  # one stretch goes missing in every 10 s


class MissingStretches:
    """An edit whose stretches depend on the view, role and share alone, so every model loses the same ones."""

    def __init__(self, data: PreparedDataset, role: str, share: float, run: Run) -> None:
        self.role, self.share, self.stats = role, share, run.model.norm_stats[role]
        self._views = view_names(data)
        self._rows = {view: entry.rows for entry in data.entries.values() for view in entry.views}
        self._missing = functools.lru_cache(maxsize=128)(self._draw)

    def __call__(self, batch: Batch, windows: np.ndarray, reset_mask: np.ndarray) -> Mapping[str, Masked]:
        """The batch's inputs with those stretches dropped."""
        rows = np.zeros(batch.loss_mask.shape, bool)
        for slot, (view, start, length, _) in enumerate(windows.tolist()):
            if length:
                rows[slot, :length] = self._missing(self._views[view])[start : start + length]
        return {**batch.inputs, self.role: dropped(batch.inputs[self.role], rows, self.stats)}

    def _draw(self, view: str) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(f"{view}/{self.role}".encode()))
        return draw_blocks(rng, np.ones((-(-self._rows[view] // SEGMENT_ROWS), SEGMENT_ROWS), bool), self.share).ravel()
