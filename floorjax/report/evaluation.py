"""The scores of one set of forecasts, and their report."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.base.tables import Finding, Table
from floorjax.evaluation.caveats import Caveats, recall_remarks, status_of
from floorjax.evaluation.comparison import shown_name
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.metrics import all_metrics
from floorjax.evaluation.operating import Thresholds
from floorjax.evaluation.references import reference_forecasts
from floorjax.protocol.events import FAMILIES
from floorjax.report import figures, scores
from floorjax.report.document import Part, as_text, write_report
from floorjax.report.long_tables import Columns, long_tables, write_long_tables
from floorjax.report.summary import FORMAT, jsonable, write_summary
from floorjax.store.predictions import Forecast


@dataclasses.dataclass(frozen=True, repr=False)
class Scores:
    """What `evaluate` finds. Printed, it is the headline table and its caveats."""

    summary: dict[str, Any]  # as in summary.json
    results: Columns  # as in results.csv, for pandas.DataFrame
    events: Columns  # as in events.csv, likewise
    headline: Table
    caveats: list[str]
    basis: Sequence[str] = ()  # the counts that the figures rest on

    def __repr__(self) -> str:
        return "\n\n".join([as_text([self.headline]), "\n".join(self.basis), "\n".join(self.caveats)])


class Extra(NamedTuple):
    """What scoring on other events than the protocol's adds."""

    summary: Mapping[str, Any] = {}
    lines: Sequence[str] = ()  # printed below the headline
    parts: Sequence[Part] = ()


def score_and_report(
    out: Path | None,
    name: str,
    seed: int | None,
    caveats: Caveats,
    forecasts: Mapping[str, Forecast],
    frozen: Thresholds | None,
    extra: Extra,
) -> Scores:
    """Scores the forecasts beside the reference rules. With `out`, it also writes the tables and report.html there."""
    truth, shown = caveats.truth, shown_name(name, bool(caveats.origin.privileged))
    metrics = all_metrics(truth, forecasts, frozen, by_recording=True)
    caveats = dataclasses.replace(caveats, remarks=[*caveats.remarks, *recall_remarks({name: [metrics]})])
    sentences, basis = caveats.sentences(), [*extra.lines, *scores.basis_lines({shown: [metrics]})]
    families = {family: event_scores(truth, forecasts, family) for family in FAMILIES}
    references = {rule: all_metrics(truth, own) for rule, own in reference_forecasts(truth, forecasts).items()}
    summary = {**caveats.header(), "name": shown, **metrics, "references": references, **extra.summary}
    models = {shown: [metrics], **{rule: [own] for rule, own in references.items()}}
    headline, tables = (
        scores.headline_table(models),
        long_tables(truth, name, seed, metrics, families, status_of(sentences)),
    )
    if out:
        write_summary(out, summary)
        write_long_tables(out, [tables])
        curves = {f"{label} AP": f"dense.ap_by_horizon.{label}" for label in metrics["dense"]["ap_by_horizon"]}
        curves |= {"dense mAP": "dense.map_by_horizon", **{f"{f} AP": f"{f}.ap_by_horizon" for f in FAMILIES}}
        parts = [
            headline,
            Finding("What this rests on", basis),
            figures.ap_by_horizon(models),
            figures.errors_against_recall({shown: [families]}),
            figures.timeline(truth, forecasts, metrics, shown),
            *scores.operating_tables({shown: [metrics]}),
            scores.horizon_table("horizons", f"{shown}, by horizon", {k: ([metrics], x) for k, x in curves.items()}),
            scores.scored_events_table(metrics),
            *extra.parts,
            scores.recordings_table(metrics),
        ]
        write_report(out, f"{shown} on {caveats.scope}", sentences, parts)
    return Scores(
        summary={"format": FORMAT, **jsonable(summary)},
        results=tables.results,
        events=tables.events,
        headline=headline,
        caveats=sentences,
        basis=basis,
    )
