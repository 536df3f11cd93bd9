"""Learning curves, as CSV and for TensorBoard."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from unittest import mock

from floorjax.base.writing import atomic_file, csv_text, write_text

with mock.patch.dict(os.environ):  # importing it sets CRC32C_SW_MODE
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.proto.summary_pb2 import Summary
    from tensorboardX.record_writer import RecordWriter


def write_curves(folder: Path, history: Sequence[Mapping[str, float | None]]) -> None:
    """Writes curves.csv and the TensorBoard file. Both are written whole, so no epoch shows twice."""
    columns = list(history[0])
    write_text(folder / "curves.csv", csv_text(columns, ([epoch[name] for name in columns] for epoch in history)))
    with atomic_file(folder / "tensorboard" / "events.out.tfevents.floorjax") as scratch:
        writer = RecordWriter(str(scratch))
        for epoch in history:
            values = [Summary.Value(tag=name, simple_value=x) for name, x in epoch.items() if x is not None]
            writer.write(Event(step=int(epoch["step"] or 0), summary=Summary(value=values)).SerializeToString())
        writer.close()
