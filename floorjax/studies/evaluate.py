"""Scores one subject and writes its report, through the gate to the test split."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from floorjax.base.locks import claimed
from floorjax.base.tables import Table
from floorjax.evaluation.labels import Standing
from floorjax.evaluation.truth import EventSource, Truth
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Timing
from floorjax.report.document import Part
from floorjax.report.evaluation import write_evaluation
from floorjax.runs.subjects import Subject
from floorjax.store.ledger import admit
from floorjax.store.predictions import write_forecasts
from floorjax.store.prepared import Prepared

Extras = Callable[[Truth], tuple[Mapping[str, Any], Sequence[Part]]]  # more for the summary, and for the report


def standing_of(subjects: Sequence[Subject], truth: Truth, remarks: Sequence[str] = ()) -> Standing:
    calibrated = all(subject.thresholds for subject in subjects)
    return Standing(truth, [subject.origin for subject in subjects], calibrated, remarks)


def evaluate(
    subject: Subject,
    data: Prepared,
    names: Sequence[str],
    timing: Timing,
    out: Path,
    exploratory: bool = False,
    events_of: EventSource = find_events,
    job: Mapping[str, Any] | None = None,
    remarks: Sequence[str] = (),
    extras: Extras = lambda truth: ({}, ()),
) -> tuple[Table, list[str]]:
    """Returns the headline table and the labels that qualify it. `job` identifies any other events than ours."""
    scope = {"kind": "an evaluation", "of": subject.identity, "data": data.fingerprint, "on": names, "timing": timing}
    with claimed(out, {**scope, **(job or {})}):
        look = admit(data, names, subject.source, subject.lock, exploratory)
        if subject.ours and look:
            write_forecasts(out / "predictions", subject.forecasts.items())
        standing = standing_of([subject], Truth(data, names, timing, look, events_of), remarks)
        more = extras(standing.truth)
        headline = write_evaluation(out, subject.name, standing, subject.forecasts, subject.thresholds, *more)
    return headline, standing.labels()
