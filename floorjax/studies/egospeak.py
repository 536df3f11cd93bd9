"""The EgoSpeak study's analysis: baselines that need no training, and whether the trained models have converged."""

import csv
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import listed
from floorjax.base.tables import Cell, Finding, Number, Table
from floorjax.evaluation.references import SILENCE_RULE, random_forecasts, reference_forecasts
from floorjax.report.document import Figure, Part
from floorjax.report.style import literal, new_figure
from floorjax.runs.run import Run
from floorjax.scoring.comparison_report import Analysis
from floorjax.studies.results import Results

RANDOM, SILENCE = "random", "silence_rule"
CONVERGED_GAIN = 0.001  # the most that the last quarter of training may add to the best dev score
_PUBLISHED = (
    "EgoSpeak's published figures are not comparable: they (GRU: 60.6 mean mAP on EasyCom) were selected on test."
)
_RECIPE = Finding(
    "How MiniROADA differs from its published recipe",
    [
        "The same: the layers, the loss, and AdamW at a constant rate with a weight decay of 0.05.",
        "Every row of a 128-row window gets a loss, where the recipe gives one to the last. So windows do not overlap, "
        "where it has a stride of 4; a batch has 8 of them, where it has 64; and a span is not padded with 127 zero "
        "rows. At full width, 120 epochs make as many updates as its 30.",
        "The epoch is selected on dev, which is held out of training. The recipe trains on it, and selects on test.",
        "Inputs are this dataset's streams, standardised, and not necessarily EgoSpeak's RGB and wav2vec 2.0 features. "
        "No window, state or target crosses a gap in a recording.",
        "On oracle and simulated streams, which are a few numbers wide, the network is narrowed to 64 and 32 units and "
        "has its own rate, batch and epochs.",
    ],
)


class Curve(NamedTuple):
    """A run's score on dev after each epoch."""

    updates: np.ndarray
    scores: np.ndarray

    @property
    def late_gain(self) -> float:
        """What the last quarter of the epochs added to the best score; NaN with too few epochs to tell."""
        early = self.scores[: 3 * len(self.scores) // 4]
        return float(self.scores.max() - early.max()) if len(early) else np.nan


def analyse(results: Results) -> Analysis:
    """Adds the random and silence-rule baselines to the comparison, and shows each model's size and budget."""
    comparison, truth, seeds = results.comparison, results.truth, results.config.seeds
    like = results.forecasts(results.variants[0], seeds[0])
    for seed in seeds:
        comparison.add(RANDOM, random_forecasts(like, seed), None, oracle=False)
    comparison.add(SILENCE, reference_forecasts(truth, like)[SILENCE_RULE], None, oracle=True)

    curves = {
        variant: [_curve(run) for seed in seeds for run in results.study.fold_runs(variant, seed)]
        for variant in results.variants
    }
    budgets = {
        variant: {
            "updates": int(np.median([curve.updates[-1] for curve in own])),
            "late_gain": (gain := float(np.mean([curve.late_gain for curve in own]))),
            "converged": gain <= CONVERGED_GAIN,
        }
        for variant, own in curves.items()
    }
    rows: list[list[Cell]] = [
        [
            comparison.shown(name),
            results.run(name).result.parameters,
            int(x["updates"]),
            Number(x["late_gain"], digits=2),
        ]
        for name, x in budgets.items()
    ]
    caption = (
        "A model has converged if, on average over its runs, the last quarter of its epochs raised its best dev score "
        f"by at most {100 * CONVERGED_GAIN:g} points."
    )
    table = Table("sizes", "Sizes and budgets", ["model", "parameters", "updates", "late gain on dev"], rows, caption)
    leading: list[Part] = [table, _figure(results, curves)]
    remarks = [_PUBLISHED]
    if unsettled := [variant for variant, budget in budgets.items() if not budget["converged"]]:
        remarks.append(f"Not shown to have converged: {listed(unsettled)} may gain from more --epochs.")
    return Analysis(
        {"budgets": budgets}, leading=leading, details=[_RECIPE], remarks=remarks, baselines=[SILENCE, RANDOM]
    )


def _curve(run: Run) -> Curve:
    with (run.folder / "curves.csv").open(encoding="utf-8") as file:
        return Curve(*np.array([[row["step"], row.get("dev/score") or "nan"] for row in csv.DictReader(file)], float).T)


def _figure(results: Results, curves: dict[str, list[Curve]]) -> Figure:
    figure, axes = new_figure(columns=len(curves), size=(9.5, 3.0))
    for panel, (variant, own) in zip(axes, curves.items(), strict=True):
        for curve in own:
            panel.plot(curve.updates, 100 * curve.scores, marker=".", markersize=3, linewidth=0.8)
        panel.set(title=literal(results.comparison.shown(variant)), xlabel="updates", ylabel="dev score (%)")
    caption = (
        "One line a run. The score is the one that selects the epoch: mean mAP, averaged with any event head's AP."
    )
    return Figure("convergence", "Convergence on dev", figure, caption)
