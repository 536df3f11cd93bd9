"""A paper's figures, at their printed size. Lines differ in dashes and markers, so they need no colour."""

import itertools
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from floorjax.evaluation.comparison import shown_name
from floorjax.evaluation.operating import HEADLINE, RECALLS
from floorjax.report.document import Figure
from floorjax.report.figures import HORIZON_SECONDS
from floorjax.report.paper.latex import COLUMN_MM, PAGE_MM
from floorjax.report.paper.source import Case, Curves, Difference, Forest, Source
from floorjax.report.paper.style import Style
from floorjax.report.style import COLOURS, literal

SHOWN_SECONDS = (-2.6, 2.4)  # of a case, from its cutoff
_POINTS = 7
_REPORT_MM = 160
_RECALLS_SHOWN = (50, 95)  # nearer 100 every model fires on all events, which would flatten the rest
_GUIDE: dict[str, Any] = {"color": "0.55", "linewidth": 0.6}
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
_MARKERS = "os^DvPX*<"

Namer = Callable[[str], str]  # from a model's ID to its readable name


def curves_figure(curves: Curves, models: Sequence[str], name: Namer) -> matplotlib.figure.Figure:
    """False entries against recall, one column wide."""
    figure = _figure(COLUMN_MM, 44 + 3.4 * -(-len(models) // 2))
    axes, recalls = _plain(figure.add_subplot()), np.array(curves.recalls)
    shown = (recalls >= _RECALLS_SHOWN[0]) & (recalls <= _RECALLS_SHOWN[1])
    for index, (model, look) in enumerate(zip(models, _looks(), strict=False)):
        rates = np.array(curves.by_model[model], float)
        axes.plot(recalls[shown], rates[shown], label=_label(name(model), 26), markevery=(index % 4, 4), **look)
    axes.axvline(100 * float(RECALLS[HEADLINE]), linestyle=":", **_GUIDE)
    axes.set(xlim=(_RECALLS_SHOWN[0] - 1, _RECALLS_SHOWN[1] + 1), ylim=(-1, None))
    axes.set_xlabel(f"Recall of {curves.population} (%)", fontsize=_POINTS, labelpad=2)
    axes.set_ylabel(f"{curves.rate.capitalize()} (%)", fontsize=_POINTS, labelpad=2)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=_POINTS, borderpad=0.3, labelspacing=0.3)
    return figure


def forest_figure(
    forest: Forest, name: Namer, width_mm: float = COLUMN_MM, spare_mm: float = 0
) -> matplotlib.figure.Figure:
    """Each difference with its interval. A filled mark is credible, and a triangle is a guard's margin."""
    sizes = [len(lines) for lines in forest.panels.values()]
    figure = _figure(width_mm, 1 + spare_mm + 3.7 * sum(sizes) + 9.5 * len(sizes))
    panels = figure.subplots(len(sizes), squeeze=False, height_ratios=sizes)[:, 0]
    for axes, (label, lines) in zip(map(_plain, panels), forest.panels.items(), strict=True):
        axes.axvline(0, **_GUIDE)
        for place, line in enumerate(lines):
            value, low, high, margin = np.array([line.value, line.low, line.high, line.margin], float)
            axes.plot([low, high], [place, place], color="black", linewidth=0.9)
            fill = "black" if low > 0 or high < 0 else "white"
            axes.plot(value, place, "o", color="black", markerfacecolor=fill, markersize=3.6, markeredgewidth=0.8)
            axes.plot(margin, place, "<" if margin > 0 else ">", color="0.45", markersize=3.6)
        characters = int(width_mm / 2.6)
        axes.set_yticks(range(len(lines)), [_label(_describe(line, name), characters) for line in lines])
        axes.set_ylim(len(lines) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set_xlabel(label, fontsize=_POINTS, labelpad=1, loc="right")
    return figure


def report_forest(source: Source) -> list[Figure]:
    """The forest plot, if there is one, for the HTML report. Oracles are marked as in its tables."""
    if not source.forest:
        return []

    def name(model: str) -> str:
        return shown_name(Style().name(model), model in source.oracles)

    drawing = forest_figure(source.forest, name, _REPORT_MM, spare_mm=8)
    return [Figure("forest", "The differences", drawing, source.forest.caption)]


def strip_figure(cases: Sequence[Case], models: Sequence[str], name: Namer) -> matplotlib.figure.Figure:
    """Up to three cases side by side: who speaks above, and each model's scores below."""
    figure = _figure(PAGE_MM, 30, layout=None)
    place: dict[str, Any] = {"left": 0.058, "right": 0.85, "top": 0.87, "bottom": 0.235, "wspace": 0.07, "hspace": 0.1}
    grid = figure.subplots(2, len(cases), squeeze=False, sharex=True, height_ratios=(1, 2.1), gridspec_kw=place)
    for letter, case, (speech, scores) in zip("abc", cases, grid.T, strict=False):
        _speech(_plain(speech), case, labelled=letter == "a")
        speech.set_title(literal(f"({letter}) {case.title}"), fontsize=_POINTS + 0.5, loc="left", pad=2)
        for index, (model, look) in enumerate(zip(models, _looks(), strict=False)):
            label = literal(textwrap.fill(name(model), 16, max_lines=2, placeholder="…"))
            scores.plot(HORIZON_SECONDS, case.scores[model], label=label, markevery=(0, 3), **look)
            level = np.array(case.thresholds[model], float)
            scores.plot(2.16 + 0.09 * index, level, **look | {"markerfacecolor": "white", "linestyle": ""})
        words = textwrap.fill(case.words, 20, max_lines=3, placeholder="…")
        scores.text(SHOWN_SECONDS[0] + 0.08, 1, literal(words), fontsize=6, style="italic", va="top", clip_on=True)
        _plain(scores).set(xlim=SHOWN_SECONDS, ylim=(-0.08, 1.08), yticks=(0, 1) if letter == "a" else ())
        scores.set_xlabel("Seconds from the cutoff", fontsize=_POINTS, labelpad=0.5)
        for axes in (speech, scores):
            axes.axvline(0, linestyle="--", **_GUIDE)
    grid[1, 0].set_ylabel("score", fontsize=_POINTS, labelpad=1)
    handles = grid[1, 0].get_legend_handles_labels()
    figure.legend(
        *handles, loc="center left", bbox_to_anchor=(0.85, 0.55), frameon=False, fontsize=6.5, handlelength=1.8
    )
    return figure


def _speech(axes: Axes, case: Case, labelled: bool) -> None:
    wearer, *others = case.speech
    axes.broken_barh([(start, end - start) for start, end in wearer], (0.1, 0.8), color="black", linewidth=0)
    for lane, spoken in enumerate(others):
        height = 1.2 / len(others)
        bars = [(start, end - start) for start, end in spoken]
        axes.broken_barh(bars, (1.1 + lane * height, 0.8 * height), color="0.6", linewidth=0)
    axes.set_ylim(2.3, 0)
    axes.set_yticks((0.5, 1.7) if labelled else (), ("wearer", "others") if labelled else ())
    axes.tick_params(length=0, labelsize=6.5)
    axes.spines[:].set_visible(False)


def _describe(line: Difference, name: Namer) -> str:
    if line.metric:
        return line.metric
    return f"{name(line.model)} \N{MINUS SIGN} {line.condition or name(line.minus)}"


def _label(text: str, characters: int) -> str:
    return literal(text if len(text) <= characters else f"{text[: characters - 1]}…")


def _looks() -> Iterator[dict[str, Any]]:
    for dashes, marker, colour in zip(*map(itertools.cycle, (_DASHES, _MARKERS, COLOURS[:4])), strict=False):
        yield {"linestyle": dashes, "marker": marker, "color": colour, "linewidth": 0.9, "markersize": 2.8}


def _figure(width_mm: float, height_mm: float, layout: Any = "constrained") -> matplotlib.figure.Figure:
    """A little narrower than asked, so that rounding cannot overfill a line."""
    figure = matplotlib.figure.Figure(figsize=((width_mm - 0.3) / 25.4, height_mm / 25.4), layout=layout)
    if engine := figure.get_layout_engine():
        engine.set(w_pad=0.02, h_pad=0.02)  # type: ignore[call-arg]
    return figure


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_linewidth(0.6)
    axes.tick_params(labelsize=_POINTS, length=2, width=0.6, pad=1.5)
    return axes
