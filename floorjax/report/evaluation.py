"""The scores of one set of forecasts, and their report."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from floorjax.base.tables import Table
from floorjax.evaluation.caveats import Caveats
from floorjax.evaluation.comparison import shown_name
from floorjax.evaluation.event_scores import event_scores
from floorjax.evaluation.metrics import all_metrics
from floorjax.evaluation.operating import HEADLINE, Thresholds
from floorjax.evaluation.references import reference_forecasts
from floorjax.protocol.events import FAMILIES
from floorjax.report import figures, scores
from floorjax.report.document import Part, as_text, status_of, write_report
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

    def __repr__(self) -> str:
        return "\n\n".join([as_text([self.headline]), "\n".join(self.caveats)])


def score_and_report(
    out: Path | None,
    name: str,
    seed: int | None,
    caveats: Caveats,
    forecasts: Mapping[str, Forecast],
    frozen: Thresholds | None,
    more_summary: Mapping[str, Any] | None = None,
    more_parts: Sequence[Part] = (),
) -> Scores:
    """Scores the forecasts beside the reference rules. With `out`, it also writes the tables and report.html there."""
    truth, sentences, shown = caveats.truth, caveats.sentences(), shown_name(name, bool(caveats.origin.privileged))
    metrics = all_metrics(truth, forecasts, frozen, by_recording=True)
    families = {family: event_scores(truth, forecasts, family) for family in FAMILIES}
    references = {rule: all_metrics(truth, own) for rule, own in reference_forecasts(truth, forecasts).items()}
    summary = {**caveats.header(), "name": shown, **metrics, "references": references, **(more_summary or {})}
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
        response = metrics["response"]
        parts = [
            headline,
            figures.ap_by_horizon(models),
            figures.errors_against_recall({shown: [families]}),
            figures.timeline(truth, forecasts, (response["frozen"] or response["matched"])[HEADLINE]["threshold"]),
            *scores.operating_tables({shown: [metrics]}),
            scores.horizon_table("horizons", f"{shown}, by horizon", {k: ([metrics], x) for k, x in curves.items()}),
            scores.scored_events_table(metrics),
            *more_parts,
            scores.recordings_table(metrics),
        ]
        write_report(out, f"{shown} on {caveats.scope}", sentences, parts)
    return Scores(
        summary={"format": FORMAT, **jsonable(summary)},
        results=tables.results,
        events=tables.events,
        headline=headline,
        caveats=sentences,
    )
