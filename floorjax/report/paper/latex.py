"""Floats for a two-column page. Widths are measured in Computer Modern, which is wider than Times."""

import functools
import itertools
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font, LoadFlags

from floorjax.report.exports import latex_text

COLUMN_MM, PAGE_MM = 86, 178
_POINTS_A_MM = 72.27 / 25.4
_FONT_POINTS, _GAP_POINTS = 9, 8
_NINE_POINT_WIDTH = 1.04  # the 9 pt cut is 3% wider than the 10 pt one, scaled
_WIDE_EMS = 0.8  # of a sign, or of any letter that is not ASCII
_HEADING_CHARACTERS, _LABEL_CHARACTERS = 13, 28
_ROWS_A_FLOAT = 36

Lines = Sequence[str]  # of one cell


def table_floats(name: str, caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A `table` if it fits a column, and else a `table*`. Each row has a label, then figures.

    Columns that do not fit the page go on below, and rows that do not fit go on in another float.
    """
    head = [textwrap.wrap(text, _HEADING_CHARACTERS + 4 * (" " not in text)) or [""] for text in headings]
    body = [[textwrap.wrap(label, _LABEL_CHARACTERS) or [""], *([x] for x in figures)] for label, *figures in rows]
    widths = [max(_width(line) for cell in column for line in cell) for column in zip(head, *body, strict=True)]
    groups = _column_groups(widths)
    kind = "table" if sum(widths) + _GAP_POINTS * (len(widths) - 1) <= COLUMN_MM * _POINTS_A_MM else "table*"
    floats, step = [], max(_ROWS_A_FLOAT // len(groups) // max((len(row[0]) for row in body), default=1) - 2, 1)
    for number, first in enumerate(range(0, max(len(body), 1), step), start=1):
        tabulars = (_tabular([head, *body[first : first + step]], group) for group in groups)
        lines = [
            rf"\caption{{{latex_text(caption)}{' (Continued.)' if first else ''}}}",
            rf"\label{{tab:{name}{f'-{number}' if first else ''}}}",
            r"\smallskip",
            rf"\fontsize{{{_FONT_POINTS}}}{{10.5}}\selectfont\setlength{{\tabcolsep}}{{{_GAP_POINTS // 2}pt}}",
            "\\par\\medskip\n".join(tabulars),
        ]
        floats.append(_float(kind, lines))
    return "".join(floats)


def figure_float(name: str, caption: str, wide: bool) -> str:
    """The float of <name>.pdf, which LaTeX finds beside the .tex file."""
    lines = [
        rf"\includegraphics{{\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi {name}.pdf}}",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\label{{fig:{name}}}",
    ]
    return _float("figure*" if wide else "figure", lines)


def comment(paragraphs: Sequence[str]) -> str:
    """Text that LaTeX skips, whatever it holds."""
    printable = (re.sub(r"[\s\x00-\x1f^]+", " ", paragraph) for paragraph in paragraphs)  # TeX reads ^^M as a new line
    return "".join(f"% {line}\n" for paragraph in printable for line in textwrap.wrap(paragraph, 110))


def _float(kind: str, lines: Sequence[str]) -> str:
    return "\n".join([rf"\begin{{{kind}}}[t]", r"\centering", *lines, rf"\end{{{kind}}}", ""])


def _column_groups(widths: Sequence[float]) -> list[list[int]]:
    """The columns of each tabular. All start with the labels."""
    groups = [[0]]
    for index in range(1, len(widths)):
        taken = sum(widths[each] + _GAP_POINTS for each in groups[-1])
        if taken + widths[index] > PAGE_MM * _POINTS_A_MM and len(groups[-1]) > 1:
            groups.append([0])
        groups[-1].append(index)
    return groups


def _tabular(rows: Sequence[Sequence[Lines]], columns: Sequence[int]) -> str:
    def line(row: Sequence[Lines], is_head: bool) -> str:
        return " & ".join(_cell(row[x], "r" if x else "l", is_figure=bool(x) and not is_head) for x in columns) + r" \\"

    head, *body = map(line, rows, itertools.chain([True], itertools.repeat(False)))
    start = rf"\begin{{tabular}}{{@{{}}l{'r' * (len(columns) - 1)}@{{}}}}"
    return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"])


def _cell(lines: Lines, side: str, is_figure: bool) -> str:
    texts = [latex_text(line) for line in lines]
    if is_figure:
        return re.sub(r"-(?=\d)", "$-$", texts[0]).replace(" {[}", " [")
    if len(texts) == 1:
        return texts[0]
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}" + r"\\".join(texts) + r"\end{tabular}"


def _width(text: str) -> float:
    """In points."""
    return sum(map(_ems, text)) * _FONT_POINTS * _NINE_POINT_WIDTH


@functools.cache
def _ems(character: str) -> float:
    if not character.isascii() or not (character.isalnum() or character in ".,:;()[]%/ "):
        return _WIDE_EMS
    font = FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", "cmr10.ttf")))
    return font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM
