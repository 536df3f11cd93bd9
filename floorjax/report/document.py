"""A report is a list of tables and figures. It is written as one HTML file, plus CSV, LaTeX and PDF for papers."""

import base64
import dataclasses
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import tabulate

from floorjax.base.tables import Finding, Table
from floorjax.base.writing import atomic_file, write_text
from floorjax.report.exports import table_csv, table_latex

if TYPE_CHECKING:  # reports without figures are spared its import time
    import matplotlib.figure

_STATUS_WORDS = ("Simulated", "Oracle", "Exploratory", "Smoke")
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("floorjax.report", "."), autoescape=True, trim_blocks=True)


@dataclasses.dataclass(frozen=True)
class Figure:
    """A drawing in a report. `name` is the stem of its file."""

    name: str
    title: str
    drawing: "matplotlib.figure.Figure"
    caption: str = ""

    @property
    def data_url(self) -> str:
        """The drawing as a PNG that a page can hold."""
        image = io.BytesIO()
        self.drawing.savefig(image, format="png", dpi=150)
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()

    def write_pdf(self, path: Path) -> None:
        """Writes it with TrueType fonts, since many venues refuse Matplotlib's default of Type 3."""
        import matplotlib

        with atomic_file(path) as scratch, matplotlib.rc_context({"pdf.fonttype": 42}):
            self.drawing.savefig(scratch, format="pdf", metadata={"CreationDate": None})


Part = Table | Figure | Finding


def write_report(folder: Path, title: str, caveats: Sequence[str], parts: Sequence[Part]) -> Path:
    """Writes report.html, tables/*.csv, tables/*.tex and figures/*.pdf. `caveats` qualify every number in them."""
    status = status_of(caveats)
    for part in parts:
        if isinstance(part, Finding):
            continue
        stem = re.sub(r"[^\w-]", "_", part.name)
        if isinstance(part, Table):
            write_text(folder / "tables" / f"{stem}.csv", table_csv(part, status))
            write_text(folder / "tables" / f"{stem}.tex", table_latex(part, caveats))
        else:
            if status:
                part.drawing.suptitle(status, x=0.995, ha="right", fontsize=7, color="grey")
            part.write_pdf(folder / "figures" / f"{stem}.pdf")
    kinds = [(type(part).__name__, part) for part in parts]
    page = _TEMPLATES.get_template("report.html").render(title=title, caveats=caveats, parts=kinds)
    write_text(folder / "report.html", page)
    return folder / "report.html"


def status_of(caveats: Sequence[str]) -> str:
    """The few words that must stay with a table or figure when it leaves its report."""
    return ", ".join(word.lower() for word in _STATUS_WORDS if any(caveat.startswith(word) for caveat in caveats))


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
