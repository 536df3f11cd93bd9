"""A report is a list of tables and figures. It is written as one HTML file, plus CSV, LaTeX and PDF for papers."""

import base64
import dataclasses
import io
import os
import re
import textwrap
import urllib.parse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import tabulate

from floorjax.base.tables import Finding, Table
from floorjax.base.writing import atomic_file, write_text
from floorjax.evaluation.caveats import status_of
from floorjax.report.exports import table_csv, table_latex

if TYPE_CHECKING:  # reports without figures are spared its import time
    import matplotlib.figure

_STATUS_CHARACTERS_AN_INCH = 19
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
        self.drawing.savefig(image, format="png", dpi=max(150, 1000 / self.drawing.get_figwidth()))
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def pdf_bytes(drawing: "matplotlib.figure.Figure", subject: str) -> bytes:
    """With TrueType fonts, since many venues refuse Matplotlib's default of Type 3."""
    import matplotlib

    # The layout is made once, since it takes as long as a drawing and savefig would repeat it, with a trial drawing.
    if engine := drawing.get_layout_engine():
        engine.execute(drawing)
        drawing.set_layout_engine(None)
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        drawing.savefig(content, format="pdf", metadata={"CreationDate": None, "Subject": subject})
    return content.getvalue()


Part = Table | Figure | Finding


def write_report(
    folder: Path,
    title: str,
    caveats: Sequence[str],
    parts: Sequence[Part],
    folded: Sequence[Part] = (),
    links: Mapping[str, Path] | None = None,
) -> Path:
    """Writes report.html, tables/*.csv, tables/*.tex and figures/*.pdf. `caveats` qualify every number in them.

    The page shows `parts`, then the titles of the `folded` ones, which open on a click. `links` are to other files.
    """
    status = status_of(caveats)
    for part in (*parts, *folded):
        if isinstance(part, Finding):
            continue
        stem = re.sub(r"[^\w-]", "_", part.name)
        if isinstance(part, Table):
            write_text(folder / "tables" / f"{stem}.csv", table_csv(part, status))
            write_text(folder / "tables" / f"{stem}.tex", table_latex(part, caveats))
        else:
            if status:
                lines = textwrap.fill(status, int(_STATUS_CHARACTERS_AN_INCH * part.drawing.get_figwidth()))
                part.drawing.suptitle(lines, x=0.995, ha="right", fontsize=6.5, color="dimgrey", parse_math=False)
            with atomic_file(folder / "figures" / f"{stem}.pdf") as scratch:
                scratch.write_bytes(pdf_bytes(part.drawing, " ".join(caveats)))
    page = _TEMPLATES.get_template("report.html").render(
        title=title,
        caveats=caveats,
        parts=[(type(part).__name__, part) for part in parts],
        folded=[(type(part).__name__, part) for part in folded],
        links={text: urllib.parse.quote(os.path.relpath(path, folder)) for text, path in (links or {}).items()},
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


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
