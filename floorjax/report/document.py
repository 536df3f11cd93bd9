"""A report is a list of tables and figures. It is written as one HTML file, plus CSV, LaTeX and PDF for papers."""

import base64
import dataclasses
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import tabulate

from floorjax.base.writing import atomic_file, csv_text, write_text

if TYPE_CHECKING:  # reports without figures are spared its import time
    import matplotlib.figure

UNDEFINED = "undefined"
_STATUS_WORDS = ("Simulated", "Oracle", "Exploratory", "Smoke")
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("floorjax.report", "."), autoescape=True, trim_blocks=True)
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[*"},  # after \\, these would be read as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
        "\r": " ",
    }
)


@dataclasses.dataclass(frozen=True)
class Number:
    """A figure, with its seed deviation or its interval if it has one. NaN and None are undefined."""

    value: float | None
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    scale: float = 100  # shown in percent unless this is 1
    digits: int = 1

    def parts(self) -> dict[str, float | None]:
        """Unrounded and in the unit shown, by the suffix of its CSV column."""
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
    name: str  # the stem of its files
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    @property
    def shown(self) -> list[list[str]]:
        return [["" if cell is None else str(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[index], Number | int) for row in self.rows) for index in range(len(self.columns))]

    def csv(self, status: str = "") -> str:
        """Deviations and interval bounds get columns of their own, and so does any `status`."""
        parts = [[cell.parts() if isinstance(cell, Number) else {"": cell} for cell in row] for row in self.rows]
        columns = [
            (index, suffix)
            for index in range(len(self.columns))
            for suffix in Number(None).parts()
            if not suffix or any(row[index].get(suffix) is not None for row in parts)
        ]
        header = [self.columns[index] + suffix for index, suffix in columns]
        rows = ([row[index].get(suffix) for index, suffix in columns] for row in parts)
        return csv_text([*header, "status"], ([*row, status] for row in rows)) if status else csv_text(header, rows)

    def latex(self, labels: Sequence[str] = ()) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"

        caption = " ".join([f"{self.title}.", self.caption, *labels]).translate(_LATEX_ESCAPES)
        alignment = "".join("r" if numeric else "l" for numeric in self.numeric)
        head = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{alignment}}}"]
        body = [r"\toprule", line(self.columns), r"\midrule", *map(line, self.shown), r"\bottomrule"]
        return "\n".join([*head, *body, r"\end{tabular}", r"\end{table}", ""])


@dataclasses.dataclass(frozen=True)
class Figure:
    name: str
    title: str
    drawing: "matplotlib.figure.Figure"
    caption: str = ""

    @property
    def data_url(self) -> str:
        image = io.BytesIO()
        self.drawing.savefig(image, format="png", dpi=150)
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@dataclasses.dataclass(frozen=True)
class Finding:
    """A conclusion in words, set off from the tables."""

    title: str
    lines: Sequence[str]


Part = Table | Figure | Finding


def write_report(folder: Path, title: str, labels: Sequence[str], parts: Sequence[Part]) -> Path:
    """Writes report.html, tables/*.csv, tables/*.tex and figures/*.pdf. `labels` qualify every number in them."""
    status = status_of(labels)
    for part in parts:
        if isinstance(part, Finding):
            continue
        stem = re.sub(r"[^\w-]", "_", part.name)
        if isinstance(part, Table):
            write_text(folder / "tables" / f"{stem}.csv", part.csv(status))
            write_text(folder / "tables" / f"{stem}.tex", part.latex(labels))
        else:
            if status:
                part.drawing.suptitle(status, x=0.995, ha="right", fontsize=7, color="grey")
            with atomic_file(folder / "figures" / f"{stem}.pdf") as scratch:
                part.drawing.savefig(scratch, format="pdf", metadata={"CreationDate": None})
    kinds = [(type(part).__name__, part) for part in parts]
    page = _TEMPLATES.get_template("report.html").render(title=title, labels=labels, parts=kinds)
    write_text(folder / "report.html", page)
    return folder / "report.html"


def status_of(labels: Sequence[str]) -> str:
    """The few words that must stay with a table or figure when it leaves its report."""
    return ", ".join(word.lower() for word in _STATUS_WORDS if any(label.startswith(word) for label in labels))


def as_text(parts: Sequence[Part]) -> str:
    """Tables and findings for a terminal."""
    blocks = []
    for part in parts:
        if isinstance(part, Table):
            alignment = ["right" if numeric else "left" for numeric in part.numeric] if part.rows else None
            body = tabulate.tabulate(part.shown, part.columns, disable_numparse=True, colalign=alignment)
            blocks.append(f"{part.title}\n{body}")
        elif isinstance(part, Finding):
            blocks.append("\n".join([part.title, *part.lines]))
    return "\n\n".join(blocks)
