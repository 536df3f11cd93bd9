"""A table for a spreadsheet or a paper."""

from collections.abc import Sequence

from floorjax.base.tables import Number, Table
from floorjax.base.writing import csv_text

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
        "†": r"$^\dagger$",
        "Δ": r"$\Delta$",
        "\n": " ",
        "\r": " ",
    }
)


def latex_text(text: str) -> str:
    """Any text, so that LaTeX prints it as it is."""
    return text.translate(_LATEX_ESCAPES)


def table_csv(table: Table, status: str = "") -> str:
    """The table as CSV text. Deviations and interval bounds get columns of their own, and so does any `status`."""
    parts = [[cell.parts() if isinstance(cell, Number) else {"": cell} for cell in row] for row in table.rows]
    columns = [
        (index, suffix)
        for index in range(len(table.columns))
        for suffix in Number(None).parts()
        if not suffix or any(row[index].get(suffix) is not None for row in parts)
    ]
    header = [table.columns[index] + suffix for index, suffix in columns]
    rows = ([row[index].get(suffix) for index, suffix in columns] for row in parts)
    return csv_text([*header, "status"], ([*row, status] for row in rows)) if status else csv_text(header, rows)


def table_latex(table: Table, caveats: Sequence[str] = ()) -> str:
    """The table as a LaTeX booktabs table, with the caveats appended to its caption."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(latex_text, cells)) + r" \\"

    caption = latex_text(" ".join([f"{table.title}.", table.caption, *caveats]))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    head = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{alignment}}}"]
    body = [r"\toprule", line(table.columns), r"\midrule", *map(line, table.shown), r"\bottomrule"]
    return "\n".join([*head, *body, r"\end{tabular}", r"\end{table}", ""])
