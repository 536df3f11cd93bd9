"""All that a paper's tables and figures show, as stored in paper/source.json. Rendering reads nothing else."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from floorjax.base.settings import Settings
from floorjax.base.tables import Cell
from floorjax.stats.bootstrap import Estimate

FORMAT = 1
MAIN = "main"


class Column(Settings):
    """A column of figures. `model` marks one whose key is a model's ID, and whose heading is that model's name."""

    key: str
    heading: str = ""
    shown: bool = True  # unless the user chooses
    model: bool = False


class Row(Settings):
    """A row's label, or the ID of its model, and its cells as text by column."""

    label: str
    cells: dict[str, str]
    model: bool = False

    @classmethod
    def of(cls, label: str, cells: Mapping[str, Cell], model: bool = False) -> Self:
        """From a report's cells."""
        return cls(label=label, cells={key: "" if x is None else str(x) for key, x in cells.items()}, model=model)


class PaperTable(Settings):
    """A table. In its caption, {0} stands for the name of the first of `subjects`, and so on."""

    name: str
    caption: str
    stub: str  # the heading of the labels
    columns: Sequence[Column]
    rows: Sequence[Row]
    subjects: Sequence[str] = ()


class Difference(Settings):
    """One line of a forest plot, in the unit of its axis."""

    model: str
    minus: str  # a model's ID or, with `condition`, the same model's
    condition: str = ""
    metric: str = ""  # named only where the axis does not
    value: float | None
    low: float | None
    high: float | None
    margin: float | None = None

    @classmethod
    def of(cls, found: Estimate, scale: float = 100, **fields: object) -> Self:
        """From an estimate in fractions, or in ms with a scale of 1."""
        value, low, high = (defined(scale * x) for x in found[:3])
        return cls.model_validate({"value": value, "low": low, "high": high, **fields})


class Forest(Settings):
    """Differences, by the label of their axis."""

    caption: str
    panels: dict[str, Sequence[Difference]]
    complete: bool = False  # the lines belong together, so choosing models drops none


class Curves(Settings):
    """An error rate against recall for each model, in percent."""

    rate: str
    population: str
    recalls: Sequence[float]
    by_model: dict[str, Sequence[float | None]]


class Case(Settings):
    """One event: who spoke around it, and each model's scores from its source row. Times are s from the cutoff."""

    title: str
    where: str
    words: str
    family: str
    speech: Sequence[Sequence[tuple[float, float]]]  # by person, the wearer first
    scores: dict[str, Sequence[float]]  # by model, at each horizon
    thresholds: dict[str, float | None]


class Strip(Settings):
    """Cases by name, of which a strip shows three."""

    caption: str
    cases: dict[str, Case]
    shown: Sequence[str]
    models: Sequence[str]  # unless the user chooses


class Source(Settings):
    """Everything in a paper/ folder."""

    title: str
    caveats: Sequence[str]
    method: str = ""
    models: Sequence[str]
    oracles: Sequence[str]
    tables: Sequence[PaperTable] = ()
    curves: Curves | None = None
    forest: Forest | None = None
    strip: Strip | None = None


def defined(value: float) -> float | None:
    """The value, or None in place of NaN."""
    return None if np.isnan(value) else float(value)
