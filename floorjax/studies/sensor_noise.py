"""The sensor-noise analysis: how much of the exact cues' gain over G+A is left under each simulated sensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from floorjax.base.tables import Cell, Table
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, RESPONSE_AP
from floorjax.report.comparison import PAIRED, with_interval
from floorjax.report.document import Figure
from floorjax.report.scores import UNITS, over_seeds
from floorjax.report.style import COLOURS, GREY, literal, new_figure
from floorjax.scoring.comparison_report import Analysis
from floorjax.stats.bootstrap import Estimate, estimate
from floorjax.stats.ratios import ratio
from floorjax.studies.results import Results

BASE, EXACT = "g_a", "exact"
_METRICS = (FALSE_ENTRIES, RESPONSE_AP)
_CAPTION = (
    "Speaking and facing errors are multiples of the measured ones, and 0 is the annotation. Each model is trained "
    "with the errors that it is scored with. Speech activity is exact in all."
)


def analyse(results: Results) -> Analysis:
    """Each sensor's scores and the share of the gain that it keeps. It needs G+A and the exact arm."""
    comparison = results.comparison
    if not {BASE, EXACT} <= set(results.variants):
        return Analysis()
    sets = [variant for variant in results.variants if variant != BASE]
    rows: list[list[Cell]] = []
    summary: dict[str, Any] = {}
    for variant in [BASE, *sets]:
        (seeds,) = comparison.metrics([variant]).values()
        figures = [over_seeds(seeds, metric) for metric in _METRICS]
        if variant == BASE:
            rows.append([comparison.shown(variant), None, None, None, *figures, None])
            continue
        sensors, kept = results.run(variant).config.sensors, gain_kept(comparison, variant)
        levels = [f"{x:g}" for x in (sensors.speaking, sensors.facing, sensors.field_of_view)]
        rows.append([comparison.shown(variant), *levels, *figures, with_interval(kept)])
        scores = {"third_party_false_entry": figures[0].value, "response_ap_2s": figures[1].value}
        summary[variant] = {"sensors": sensors.plain(), **scores, "gain_kept": kept._asdict()}
    columns = [
        "model",
        "speaking error",
        "facing error",
        "field of view",
        *map(PAIRED.__getitem__, _METRICS),
        "gain kept",
    ]
    caption = f"{_CAPTION} The gain is the exact arm's fall in false entries from G+A. {UNITS} {comparison.method}"
    table = Table("sensor_noise", "Scores through simulated sensors", columns, rows, caption)
    return Analysis({"sensor_noise": summary}, leading=[table, _figure(comparison, sets)])


def gain_kept(comparison: Comparison, variant: str) -> Estimate:
    """The variant's fall in third-party false entries from G+A, over the exact arm's. Undefined where that is none."""
    base, exact, own = (np.array(comparison.by_draw(name, FALSE_ENTRIES)) for name in (BASE, EXACT, variant))
    gains, whole = base - own, base - exact
    kept = ratio(gains.mean(axis=0), whole.mean(axis=0))
    by_seed = ratio(gains[:, 0] - kept[0] * whole[:, 0], whole[:, 0].mean())  # each seed's first-order share
    return estimate(kept, comparison.draws(FALSE_ENTRIES).clusters, [by_seed])


def _figure(comparison: Comparison, variants: Sequence[str]) -> Figure:
    figure, axes = new_figure(columns=len(_METRICS), size=(9.0, 1.2 + 0.3 * len(variants)))
    for panel, metric in zip(axes, _METRICS, strict=True):
        value, low, high = 100 * np.array([comparison.difference(name, BASE, metric)[:3] for name in variants]).T
        places = -np.arange(len(variants))
        panel.axvline(0, color=GREY, linewidth=1)
        panel.hlines(places, low, high, color=COLOURS[0])
        panel.plot(value, places, "o")
        panel.set_yticks(places, [literal(name) if panel is axes[0] else "" for name in variants])
        panel.set_xlabel(f"{PAIRED[metric]}, minus G+A's (points)")
    return Figure("sensor_noise", "What each sensor leaves of the gain", figure, comparison.method)
