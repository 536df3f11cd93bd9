"""Reads the rows of a user's table: delimited text with any separator, or a workbook."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.reading import read_bytes, read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_WORKBOOK_BYTES = 32 << 20
SEPARATORS = ",;\t|"
_SAMPLE_ROWS = 200


class Row(NamedTuple):
    """A row that is not empty, and the line on which it starts. Its cells are stripped."""

    line: int
    cells: list[str]


def read_table(path: Path, fit: Callable[[list[str]], int], separators: str = SEPARATORS) -> list[Row]:
    """The rows under the separator, or on the sheet, that `fit` scores highest. It gives 0 to a row of no use."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _sheet_rows(path, fit)
    text = read_text(path)
    with error_context(path):
        return parse_table(text, fit, separators)


def parse_table(text: str, fit: Callable[[list[str]], int], separators: str = SEPARATORS) -> list[Row]:
    """The rows of delimited text, under the separator that `fit` scores highest."""

    def score(separator: str) -> int:
        return sum(fit(row.cells) for row in itertools.islice(_rows(text, separator, strict=False), _SAMPLE_ROWS))

    if (separator := max(separators, key=score)) == "\t" and not _quotes_pair_up(text):
        return list(_rows(text, separator, quoted=False))
    return list(_rows(text, separator))


def _rows(text: str, separator: str, strict: bool = True, quoted: bool = True) -> Iterator[Row]:
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in io.StringIO(text)),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise FloorjaxError(f"line {line}: a quotation mark is not closed at the end of its cell") from error


def _quotes_pair_up(text: str) -> bool:
    """Tools that write tabs, as ELAN does, often leave quotation marks as text, and one would swallow later rows."""
    try:
        return not any("\n" in cell and "\t" in cell for row in _rows(text, "\t") for cell in row.cells)
    except FloorjaxError:
        return False


def _sheet_rows(path: Path, fit: Callable[[list[str]], int]) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    content, sheets = io.BytesIO(read_bytes(path, MAX_WORKBOOK_BYTES)), {}
    with error_context(f"{path}: not a whole workbook", CalamineError):
        book = CalamineWorkbook.from_filelike(content)
        for name in book.sheet_names:
            values = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            rows = (Row(line, [_cell_text(value) for value in row]) for line, row in enumerate(values, 1))
            sheets[name] = [row for row in rows if any(row.cells)]
    fitting = [name for name, rows in sheets.items() if any(fit(row.cells) for row in rows[:_SAMPLE_ROWS])]
    if len(fitting) > 1:
        raise FloorjaxError(f"{path}: the sheets {listed(fitting)} could each be the table; save each as its own file")
    return sheets[fitting[0]] if fitting else next(iter(sheets.values()), [])


def _cell_text(value: object) -> str:
    """Workbooks hold every number as a float, but a recording 1 is not named 1.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
