"""Changes to a frozen model's inputs, applied batch by batch as it forecasts. The valid rows stay the same."""

import collections
import functools
import zlib
from collections.abc import Mapping

import numpy as np

from floorjax.input_pipeline.columns import view_names
from floorjax.models.objective import Batch
from floorjax.runs.run import Run
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.person_set import counterfactuals
from floorjax.timeline.clock import ROW_MS
from floorjax.transforms.blocks import draw_blocks
from floorjax.transforms.masked import Masked
from floorjax.transforms.missing import dropped

SEGMENT_ROWS = 50  # one stretch goes missing in every 10 s


class Counterfactual:
    """One of the protocol's conditions. `counts` collects how often the wrong-person condition acts."""

    def __init__(self, condition: str, counts: collections.Counter[str], run: Run) -> None:
        self.condition, self.counts, self.run = condition, counts, run
        self._waiting: Masked | None = None

    def __call__(self, batch: Batch, windows: np.ndarray, reset_mask: np.ndarray) -> Mapping[str, Masked]:
        tracks = batch.inputs["tracks"]
        change = {
            "removed": lambda: counterfactuals.removed(tracks),
            "zeroed": lambda: counterfactuals.zeroed(tracks, self.run.model.norm_stats["tracks"].loc),
            "time_shifted": lambda: self._delayed(tracks, reset_mask),
            "wrong_person": lambda: self._wrong_person(tracks, batch),
        }[self.condition]
        return {**batch.inputs, "tracks": change()}

    def _delayed(self, tracks: Masked, reset_mask: np.ndarray) -> Masked:
        rows = self.run.job.protocol.counterfactual_delay_ms // ROW_MS
        values, mask = self._waiting or (np.zeros((len(x), rows, *x.shape[2:]), x.dtype) for x in tracks)
        delayed, self._waiting = counterfactuals.delayed(tracks, Masked(values, mask & ~reset_mask[:, None, None]))
        return delayed

    def _wrong_person(self, tracks: Masked, batch: Batch) -> Masked:
        holds_floor = batch.labels["holds_floor"]
        changed = counterfactuals.wrong_person(tracks, holds_floor, batch.labels["id_rank"])
        visible, copied = (int((holds_floor & mask).sum()) for mask in (tracks.mask, changed.mask))
        self.counts.update(rows=int(batch.loss_mask.sum()), copied=copied, removed=visible - copied)
        return changed


class MissingStretches:
    """The stretches depend on the view, the role and the share alone, so every model loses the same ones."""

    def __init__(self, data: PreparedDataset, role: str, share: float, run: Run) -> None:
        self.role, self.share, self.stats = role, share, run.model.norm_stats[role]
        self._views = view_names(data)
        self._rows = {view: entry.rows for entry in data.entries.values() for view in entry.views}
        self._missing = functools.lru_cache(maxsize=128)(self._draw)

    def __call__(self, batch: Batch, windows: np.ndarray, reset_mask: np.ndarray) -> Mapping[str, Masked]:
        rows = np.zeros(batch.loss_mask.shape, bool)
        for slot, (view, start, length, _) in enumerate(windows.tolist()):
            if length:
                rows[slot, :length] = self._missing(self._views[view])[start : start + length]
        return {**batch.inputs, self.role: dropped(batch.inputs[self.role], rows, self.stats)}

    def _draw(self, view: str) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(f"{view}/{self.role}".encode()))
        return draw_blocks(rng, np.ones((-(-self._rows[view] // SEGMENT_ROWS), SEGMENT_ROWS), bool), self.share).ravel()
