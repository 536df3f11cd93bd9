"""The counterfactual conditions, applied to a frozen model's inputs batch by batch as it forecasts."""

import collections
from collections.abc import Mapping

import numpy as np

from floorjax.models.objective import Batch
from floorjax.runs.run import Run
from floorjax.studies.person_set import counterfactuals
from floorjax.timeline.clock import ROW_MS
from floorjax.transforms.masked import Masked


class Counterfactual:
    """One of the protocol's conditions. `counts` collects how often the wrong-person condition acts."""

    def __init__(self, condition: str, counts: collections.Counter[str], run: Run) -> None:
        self.condition, self.counts, self.run = condition, counts, run
        self._waiting: Masked | None = None

    def __call__(self, batch: Batch, windows: np.ndarray, reset_mask: np.ndarray) -> Mapping[str, Masked]:
        """The batch's inputs with the tracks changed."""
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
