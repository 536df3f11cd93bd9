"""Dense targets: who speaks in each 200 ms bin, and which forecasts of that can be scored."""

import numpy as np

from floorjax.protocol.settings import Protocol
from floorjax.timeline import intervals
from floorjax.timeline.clock import HORIZONS, ROW_MS
from floorjax.timeline.recording import Recording, View

CLASSES = ("background", "wearer", "others")
BACKGROUND, WEARER, OTHERS = range(3)


def is_speaking(speech: intervals.Intervals, rows: int, protocol: Protocol) -> np.ndarray:
    """(rows,): whether `speech` covers at least `min_speech_ms` of each bin."""
    return intervals.coverage(speech, ROW_MS, rows) >= protocol.min_speech_ms


def dense_targets(view: View, protocol: Protocol) -> np.ndarray:
    """(rows, 3) booleans in the order of CLASSES: nobody speaks, the wearer does, the others do."""
    wearer = is_speaking(view.wearer_speech, view.recording.rows, protocol)
    others = is_speaking(view.others_speech, view.recording.rows, protocol)
    return np.stack([~(wearer | others), wearer, others], axis=1)


def ahead(per_row: np.ndarray) -> np.ndarray:
    """Stacks each row's future: (rows, ...) to (rows, HORIZONS, ...), where [t, k - 1] is row t + k, or zero."""
    padded = np.concatenate([per_row, np.zeros((HORIZONS, *per_row.shape[1:]), per_row.dtype)])
    return np.stack([padded[k : k + len(per_row)] for k in range(1, HORIZONS + 1)], axis=1)


def valid_pairs(recording: Recording) -> np.ndarray:
    """(rows, HORIZONS): whether rows t to t + k lie inside one valid span."""
    rows_left = np.zeros(recording.rows, np.int64)
    for rows in recording.row_spans:
        rows_left[rows.start : rows.stop] = np.arange(len(rows))[::-1]
    return rows_left[:, None] >= np.arange(1, HORIZONS + 1)
