"""The tables and figures of a sentiment study, or of its test."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from floorjax.base.tables import Cell, Number, Table
from floorjax.report.document import Figure, Part
from floorjax.report.style import new_figure
from floorjax.sentiment.conditions import CLEAN, MISSING_TYPES, missing_name, shift_name
from floorjax.sentiment.config import Stress
from floorjax.sentiment.scores import CRITERION, WORST, Scores
from floorjax.stats.bootstrap import Estimate
from floorjax.stats.ratios import seed_summary

_HEADLINE = {
    "clean_accuracy": "clean accuracy",
    "clean_macro_f1": "clean macro F1",
    "corrupted_accuracy": "corrupted accuracy",
    CRITERION: "corrupted macro F1",
    "corrupted_mae": "corrupted MAE",
    "corrupted_pearson": "corrupted Pearson",
    WORST: "worst macro F1",
}
_MMSA = {
    "has0_acc2": "Has0 Acc-2",
    "has0_f1": "Has0 weighted F1",
    "non0_acc2": "Non0 Acc-2",
    "non0_f1": "Non0 weighted F1",
    "acc7": "Acc-7",
    "weighted_f1": "3-class weighted F1",
}
_SEEDS = "± is the sample standard deviation over training seeds, not a confidence interval."
_PAIRED = "Brackets hold 95% intervals from a paired bootstrap of source videos, and the spread of the seeds."


def headline(models: Mapping[str, Scores]) -> Table:
    """The table of each model's clean, corrupted and worst-condition scores, with their deviation over seeds."""
    rows: list[list[Cell]] = [
        [name, *(_over_seeds(scores.figures[key]) for key in _HEADLINE), scores.worst_condition]
        for name, scores in models.items()
    ]
    caption = f"Corrupted figures are means over all missing types and rates. {_SEEDS}"
    return Table(
        "models", "Models (± seed deviation)", ["model", *_HEADLINE.values(), "worst condition"], rows, caption
    )


def details(models: Mapping[str, Scores], stress: Stress) -> list[Part]:
    """The tables and figures of MMSA's metrics, intervals and each condition. The first model is the reference."""
    missing: dict[str, list[Cell]] = {
        missing_name(kind, percent): [kind, percent] for kind in MISSING_TYPES for percent in stress.percents
    }
    shifts = {shift_name(shift): [shift] for shift in range(1, stress.max_shift + 1)}
    return [
        _mmsa(models),
        _intervals(models),
        _missing_figure(models, stress),
        _by_condition("missing", "Macro F1 by missing type and rate", ["missing", "rate (%)"], missing, models),
        _shift_figure(models, list(shifts)),
        _by_condition("shifts", "Macro F1 with audio and vision shifted", ["positions late"], shifts, models),
    ]


def _over_seeds(figure: np.ndarray) -> Number:
    return Number(*seed_summary(figure[:, 0]), scale=1, digits=3)


def _with_interval(found: Estimate) -> Number:
    return Number(found.value, interval=(found.low, found.high), scale=1, digits=3)


def _mmsa(models: Mapping[str, Scores]) -> Table:
    rows = [
        [name, state, *(_over_seeds(scores.figures[f"{state}_{key}"]) for key in _MMSA)]
        for state in ("clean", "corrupted")
        for name, scores in models.items()
    ]
    caption = (
        "All but the last come from the intensity. Has0 counts neutral clips as positive; Non0 leaves them out. "
        + _SEEDS
    )
    return Table("mmsa", "MMSA's metrics", ["model", "input", *_MMSA.values()], rows, caption)


def _intervals(models: Mapping[str, Scores]) -> Table:
    (first, reference), *others = models.items()
    columns = {first: {key: reference.interval(reference.figures[key]) for key in _HEADLINE}}
    columns |= {f"{name} minus {first}": scores.against(reference) for name, scores in others}
    rows: list[list[Cell]] = [
        [title, *(_with_interval(found[key]) for found in columns.values())] for key, title in _HEADLINE.items()
    ]
    caption = f"{_PAIRED} There are {reference.videos} videos. A difference is credible if its interval excludes 0."
    return Table("intervals", "Intervals by source video", ["figure", *columns], rows, caption)


def _by_condition(
    stem: str,
    title: str,
    columns: Sequence[str],
    conditions: Mapping[str, Sequence[Cell]],
    models: Mapping[str, Scores],
) -> Table:
    rows = []
    for condition, cells in conditions.items():
        pairs = [
            (_over_seeds(s.macro_f1(condition)), _with_interval(s.change_under(condition))) for s in models.values()
        ]
        rows.append([*cells, *(cell for pair in pairs for cell in pair)])
    names = [column for name in models for column in (name, f"{name}: change")]
    return Table(stem, title, [*columns, *names], rows, f"A change is from clean input. {_SEEDS} {_PAIRED}")


def _draw(panel: Axes, steps: Sequence[int], conditions: Sequence[str], models: Mapping[str, Scores]) -> None:
    for name, scores in models.items():
        means, deviations = np.array([seed_summary(scores.macro_f1(c)[:, 0]) for c in (CLEAN, *conditions)], float).T
        (line,) = panel.plot([0, *steps], means, marker=".", label=name)
        panel.fill_between(
            [0, *steps], means - deviations, means + deviations, color=line.get_color(), alpha=0.15, lw=0
        )
    panel.set_xticks([0, *steps])


def _missing_figure(models: Mapping[str, Scores], stress: Stress) -> Figure:
    figure, axes = new_figure(columns=len(MISSING_TYPES), size=(10.0, 3.2))
    for panel, kind in zip(axes, MISSING_TYPES, strict=True):
        panel.sharey(axes[0])
        _draw(panel, stress.percents, [missing_name(kind, percent) for percent in stress.percents], models)
        panel.set(title=kind, xlabel="missing (%)", ylabel="macro F1")
        panel.label_outer()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    return Figure("missing", "Missing stretches", figure, "Bands are one seed deviation either way.")


def _shift_figure(models: Mapping[str, Scores], conditions: Sequence[str]) -> Figure:
    figure, (panel,) = new_figure(size=(6.5, 3.2))
    _draw(panel, range(1, len(conditions) + 1), conditions, models)
    panel.set(xlabel="audio and vision late by (positions)", ylabel="macro F1")
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    caption = "The shift wraps around inside each clip, so nothing is lost. Bands are one seed deviation either way."
    return Figure("shifts", "Misalignment", figure, caption)
