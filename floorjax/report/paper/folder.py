"""Writes a paper/ folder from its source, and renders it again with a user's choices."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib.figure
from pydantic import Field

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_file
from floorjax.base.locks import exclusive
from floorjax.base.progress import note
from floorjax.base.reading import read_stored
from floorjax.base.settings import Settings, validated
from floorjax.base.writing import atomic_file, write_stored
from floorjax.evaluation.caveats import status_words
from floorjax.report.document import pdf_bytes
from floorjax.report.paper import figures, latex
from floorjax.report.paper.source import FORMAT, Difference, PaperTable, Source
from floorjax.report.paper.style import Style

PAPER = "paper"
_SOURCE, _RENDERED = "source.json", "rendered.json"
_MODELS_IN_A_STRIP = 3
# The caveats that a caption keeps, by the start of their first clause. The comment above it has them all.
_CAPTION_WORDS = {
    "simulated sensors": "simulated sensors",
    "simulated": "simulated data",
    "smoke": "smoke test",
    "exploratory": "exploratory",
    "locked test": "locked test",
    "cross-fitted": "cross-fitted",
    "selected on dev": "selected on dev",
    "trained on": "not held out",
    "post-boundary": "post-boundary timing",
    "about these recordings only": "intervals within these recordings",
    "labels are unconfirmed": "unconfirmed labels",
}


class _Rendered(Settings):
    """The choices that were last made, and the digest of each file as it was written."""

    style: Style = Style()
    digests: dict[str, str] = Field(default_factory=dict)


def write_paper(report: Path, source: Source) -> None:
    """Stores the source in the report's paper/ folder, and renders it with any choices that were made there."""
    write_stored(report / PAPER / _SOURCE, FORMAT, source.plain(), indent=None)
    _render(source, report / PAPER, _rendered(report / PAPER).style)


def read_source(report: Path) -> Source:
    """The source of a report's paper/ folder."""
    if not (path := report / PAPER / _SOURCE).exists():
        raise FloorjaxError(f"{report}: has no {PAPER}/{_SOURCE}; name the folder of a study, a comparison or a test")
    return validated(Source, read_stored(path, FORMAT), path)


def render_paper(report: Path, style: Style, out: Path | None = None) -> list[Path]:
    """Renders a report's tables and figures again, into `out` or their own folder. Returns the .tex files."""
    source = read_source(report)
    with error_context(report):
        style.check(source)
    return _render(source, out or report / PAPER, style)


def _rendered(folder: Path) -> _Rendered:
    path = folder / _RENDERED
    return validated(_Rendered, read_stored(path, FORMAT), path) if path.exists() else _Rendered()


def _render(source: Source, folder: Path, style: Style) -> list[Path]:
    """A file that floorjax did not write as it stands is somebody's work, and is left alone."""
    files = dict(_files(source, style))
    with exclusive(folder / ".writing", folder, wait=True):
        digests, kept = dict(_rendered(folder).digests), []
        for name, content in files.items():
            path, digest = folder / name, hashlib.sha256(content).hexdigest()
            if path.exists() and hash_file(path) not in (digests.get(name), digest):
                kept.append(name)
                continue
            with atomic_file(path) as scratch:
                scratch.write_bytes(content)
            digests[name] = digest
            write_stored(folder / _RENDERED, FORMAT, _Rendered(style=style, digests=digests).plain())
    if kept:
        note(f"{folder}: {listed(kept)} has other content than floorjax wrote, and is kept; delete it to get a new one")
    return [folder / name for name in files if name.endswith(".tex")]


def _files(source: Source, style: Style) -> Iterator[tuple[str, bytes]]:
    provenance = latex.comment([source.title, *source.caveats, source.method, "Needs booktabs and graphicx."])
    for table in source.tables:
        yield f"{table.name}.tex", (provenance + _table(source, table, style)).encode()
    for name, caption, models, drawing in _figures(source, style):
        wide = drawing.get_figwidth() * 25.4 > latex.COLUMN_MM
        text = latex.figure_float(name, _caption(source, caption, models), wide)
        yield f"{name}.tex", (provenance + text).encode()
        yield f"{name}.pdf", pdf_bytes(drawing, " ".join(source.caveats))


def _table(source: Source, table: PaperTable, style: Style) -> str:
    rows, columns = style.rows_of(table), style.columns_of(table)
    models = [*table.subjects, *(row.label for row in rows if row.model), *(x.key for x in columns if x.model)]
    name = _namer(source, models, style)
    headings = [name(column.key) if column.model else style.heading(table, column) for column in columns]
    cells = [[name(row.label) if row.model else row.label, *(row.cells[x.key] for x in columns)] for row in rows]
    caption = re.sub(r"\{(\d)\}", lambda found: name(table.subjects[int(found[1])]), table.caption)
    return latex.table_floats(table.name, _caption(source, caption, models), [table.stub, *headings], cells)


def _figures(source: Source, style: Style) -> Iterator[tuple[str, str, Sequence[str], matplotlib.figure.Figure]]:
    """Each figure's name, caption, models and drawing."""
    if curves := source.curves:
        models = style.chosen(list(curves.by_model))
        drawing = figures.curves_figure(curves, models, _namer(source, models, style))
        yield "false_entries", f"{curves.rate.capitalize()} against recall; lower is better.", models, drawing
    if forest := source.forest:
        if not forest.complete:
            panels = {axis: _chosen_lines(lines, style) for axis, lines in forest.panels.items()}
            forest = forest.model_copy(update={"panels": panels})
        models = [model for lines in forest.panels.values() for line in lines for model in (line.model, line.minus)]
        yield "forest", forest.caption, models, figures.forest_figure(forest, _namer(source, models, style))
    if strip := source.strip:
        cases = [strip.cases[case] for case in [x for x in style.cases if x in strip.cases] or strip.shown]
        models = [model for model in style.models if model in cases[0].scores]
        models = models if 0 < len(models) <= _MODELS_IN_A_STRIP else list(strip.models)
        yield "cases", strip.caption, models, figures.strip_figure(cases, models, _namer(source, models, style))


def _chosen_lines(lines: Sequence[Difference], style: Style) -> list[Difference]:
    models = style.chosen(list(dict.fromkeys(line.model for line in lines)))
    return [line for model in models for line in lines if line.model == model]


def _namer(source: Source, models: Sequence[str], style: Style) -> figures.Namer:
    """Among models that are not all oracles, an oracle's name gets a dagger."""
    marked = set() if set(models) <= set(source.oracles) else set(source.oracles)
    return lambda model: style.name(model) + ("†" if model in marked else "")


def _caption(source: Source, text: str, models: Sequence[str]) -> str:
    clauses = status_words(source.caveats)
    found = (next((word for start, word in _CAPTION_WORDS.items() if x.startswith(start)), None) for x in clauses)
    words = list(dict.fromkeys(filter(None, found)))
    if set(models or source.models) <= set(source.oracles):
        words.append("oracle inputs")
    elif set(models) & set(source.oracles):
        words.append("†: oracle inputs")
    return f"{text} {'; '.join(words).capitalize()}." if words else text
