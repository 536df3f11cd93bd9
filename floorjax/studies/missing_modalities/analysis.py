"""The missing-modalities analysis: frozen runs are scored with ever more of one input gone."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Table
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.differences import FALSE_ENTRIES, RESPONSE_AP, YIELD_AP
from floorjax.report.comparison import PAIRED, with_interval
from floorjax.report.document import Figure
from floorjax.report.scores import UNITS, over_seeds
from floorjax.report.style import COLOURS, literal, new_figure
from floorjax.scoring.comparison_report import Analysis
from floorjax.studies.missing_modalities.stretches import MissingStretches
from floorjax.studies.results import Results
from floorjax.transforms.missing import DROPPABLE

_METRICS = (RESPONSE_AP, FALSE_ENTRIES, YIELD_AP)
_DASHES = (":", "--", "-", "-.")
_CAPTION = "One stretch is dropped in every 10 s, the same for all models. Thresholds are matched anew at recall 0.8."

Curves = Mapping[tuple[str, str], Mapping[float, str]]  # by variant and role, the scored model at each share


def analyse(results: Results) -> Analysis:
    """Scores each variant with each of its inputs missing for each share of the time."""
    comparison = results.comparison
    reads = [
        (variant, role)
        for variant in results.variants
        for role in DROPPABLE
        if role in results.run(variant).job.streams
    ]
    if not reads:
        raise FloorjaxError(f"{results.study.folder}: its models read no audio, vision or tracks that could go missing")
    curves = {(variant, role): {0.0: variant} for variant, role in reads}
    for variant, role, share in progress(
        [(*read, x) for read in reads for x in sorted(set(results.config.missing_shares))], "dropping"
    ):
        edit = functools.partial(MissingStretches, results.data, role, share)
        curves[variant, role][share] = results.add_condition(variant, f"{share} of {role} missing", edit)

    rows: list[list[Cell]] = []
    summary: dict[str, Any] = {}
    for (variant, role), names in curves.items():
        for share, name in names.items():
            (seeds,) = comparison.metrics([name]).values()
            figures = {metric: over_seeds(seeds, metric) for metric in _METRICS}
            gap = with_interval(comparison.difference(name, variant, FALSE_ENTRIES)) if share else None
            rows.append([comparison.shown(variant), role, f"{share:.0%}", *figures.values(), gap])
            point = {metric.replace(".", "_"): number.value for metric, number in figures.items()}
            summary.setdefault(variant, {}).setdefault(role, []).append({"share": share, **point})
    columns = ["model", "missing", "share", *(PAIRED[metric] for metric in _METRICS), "rise in false entries"]
    table = Table("missing", "Event metrics by missing share", columns, rows, f"{_CAPTION} {UNITS} {comparison.method}")
    return Analysis({"missing": summary}, leading=[_figure(comparison, curves), table])


def _figure(comparison: Comparison, curves: Curves) -> Figure:
    figure, axes = new_figure(columns=len(_METRICS), size=(9.5, 4.0))
    variants = list(dict.fromkeys(variant for variant, _ in curves))
    for panel, metric in zip(axes, _METRICS, strict=True):
        for (variant, role), names in curves.items():
            values = [over_seeds(seeds, metric).value for seeds in comparison.metrics(names.values()).values()]
            look = {
                "color": COLOURS[variants.index(variant) % len(COLOURS)],
                "linestyle": _DASHES[DROPPABLE.index(role) % len(_DASHES)],
                "marker": ".",
            }
            label = literal(f"{comparison.shown(variant)}: {role}")
            panel.plot(100 * np.array(list(names)), 100 * np.array(values, float), label=label, **look)  # type: ignore[arg-type]
        panel.set(title=f"{PAIRED[metric][0].upper() + PAIRED[metric][1:]} (%)", xlabel="share missing (%)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return Figure("missing", "Event metrics against the missing share", figure, _CAPTION)
