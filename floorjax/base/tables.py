"""Results as plain tables, which any layer can return and `report` can show."""

import dataclasses
import math
from collections.abc import Sequence

UNDEFINED = "undefined"


@dataclasses.dataclass(frozen=True)
class Number:
    """A figure, with its seed deviation or its interval if it has one. NaN and None are undefined."""

    value: float | None
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    scale: float = 100  # shown in percent unless this is 1
    digits: int = 1

    def parts(self) -> dict[str, float | None]:
        """The value, deviation and bounds, unrounded and in the unit shown, keyed by their CSV column's suffix."""
        low, high = self.interval or (None, None)
        named = {"": self.value, " sd": self.deviation, " low": low, " high": high}
        return {key: None if x is None or math.isnan(x) else float(x) * self.scale for key, x in named.items()}

    def __str__(self) -> str:
        value, deviation, low, high = (x if x is None else f"{x:.{self.digits}f}" for x in self.parts().values())
        if value is None:
            return UNDEFINED
        bounds = f" [{low}, {high}]" if low and high else f" [{UNDEFINED}]" if self.interval else ""
        return value + (f" ± {deviation}" if deviation else "") + bounds


Cell = Number | str | int | None


@dataclasses.dataclass(frozen=True)
class Table:
    """A titled table of results, independent of the format in which it is written."""

    name: str  # the stem of its files
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    @property
    def shown(self) -> list[list[str]]:
        """Every cell as display text, with None as an empty string."""
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds any number."""
        return [any(isinstance(row[index], Number | int) for row in self.rows) for index in range(len(self.columns))]


@dataclasses.dataclass(frozen=True)
class Finding:
    """A conclusion in words, set off from the tables."""

    title: str
    lines: Sequence[str]
