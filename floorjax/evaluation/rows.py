"""The rows on which several models are compared. Finding them reads no score, so it is no look at the test split."""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.settings import differences
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Timing
from floorjax.protocol.targets import valid_pairs
from floorjax.store.predictions import Forecast
from floorjax.store.prepared import PreparedDataset

Masks = Mapping[str, np.ndarray]  # by view, the (rows, HORIZONS) pairs that are valid


def shared_rows(
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    models: Iterable[tuple[str, Mapping[str, Forecast]]],
    common_rows: bool = False,
) -> Masks:
    """The pairs that are valid in all of these named forecasts. Without `common_rows`, they must not differ."""
    possible = {view.name: valid_pairs(view.recording) for view in data.views(names)}
    first, shared = None, possible
    for name, forecasts in models:
        own = {view: valid & forecasts[view].valid for view, valid in possible.items()}
        if first and not common_rows and any((own[view] != shared[view]).any() for view in own):
            changes = differences(*(_denominators(data, names, timing, masks) for masks in (shared, own)))
            raise FloorjaxError(
                f"{first} and {name} are not valid on the same rows ({listed(changes, 4) if changes else 'rows differ'}"
                "); pass --common_rows to compare them on the rows that are valid in all"
            )
        first, shared = first or name, {view: valid & own[view] for view, valid in shared.items()}
    return shared


def restricted(forecasts: Mapping[str, Forecast], rows: Masks) -> dict[str, Forecast]:
    """The forecasts, marked invalid outside these rows."""
    return {view: own._replace(valid=own.valid & rows[view]) for view, own in forecasts.items()}


def _denominators(data: PreparedDataset, names: Sequence[str], timing: Timing, masks: Masks) -> dict[str, int]:
    counts = collections.Counter({"dense pairs": sum(int(valid.sum()) for valid in masks.values())})
    for view in data.views(names):
        for event in find_events(view, timing, data.protocol):
            if event.source_row is not None:
                kept = bool(masks[view.name][event.source_row, 0])
                counts[f"{event.family}.events"] += kept
                counts[f"{event.family}.censored"] += kept and event.outcome == "censored"
    return dict(counts)
