"""The report on one set of forecasts."""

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
from floorjax.report.document import Part, write_report
from floorjax.report.summary import write_summary
from floorjax.store.predictions import Forecast


def write_evaluation(
    out: Path,
    name: str,
    caveats: Caveats,
    forecasts: Mapping[str, Forecast],
    frozen: Thresholds | None,
    more_summary: Mapping[str, Any] | None = None,
    more_parts: Sequence[Part] = (),
) -> Table:
    """Writes summary.json, metrics.csv and report.html, and returns the headline table."""
    truth, name = caveats.truth, shown_name(name, bool(caveats.origin.privileged))
    metrics = all_metrics(truth, forecasts, frozen, by_recording=True)
    references = {rule: all_metrics(truth, own) for rule, own in reference_forecasts(truth, forecasts).items()}
    write_summary(out, {**caveats.header(), "name": name, **metrics, "references": references, **(more_summary or {})})

    models = {name: [metrics], **{rule: [own] for rule, own in references.items()}}
    curves = {f"{label} AP": f"dense.ap_by_horizon.{label}" for label in metrics["dense"]["ap_by_horizon"]}
    curves |= {"dense mAP": "dense.map_by_horizon", **{f"{f} AP": f"{f}.ap_by_horizon" for f in FAMILIES}}
    response = metrics["response"]
    headline = scores.headline_table(models)
    parts = [
        headline,
        figures.ap_by_horizon(models),
        figures.errors_against_recall({name: [{f: event_scores(truth, forecasts, f) for f in FAMILIES}]}),
        figures.timeline(truth, forecasts, (response["frozen"] or response["matched"])[HEADLINE]["threshold"]),
        *scores.operating_tables({name: [metrics]}),
        scores.horizon_table("horizons", f"{name}, by horizon", {k: ([metrics], path) for k, path in curves.items()}),
        scores.scored_events_table(metrics),
        *more_parts,
        scores.recordings_table(metrics),
    ]
    write_report(out, f"{name} on {caveats.scope}", caveats.sentences(), parts)
    return headline
