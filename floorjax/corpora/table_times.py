"""Times as spreadsheets hold them: seconds, milliseconds or a clock, with a decimal point or comma."""

import re
from collections.abc import Iterable

from floorjax.base.errors import FloorjaxError
from floorjax.timeline.clock import to_ms

UNITS = {"s": 1.0, "ms": 0.001}
_CLOCK = re.compile(r"(?:(\d{1,2}):([0-5]?\d)|(\d{1,4})):([0-5]?\d(?:[.,]\d+)?)")
_NUMBER = re.compile(r"\+?((?:\d[\d.,' \xa0\u202f]*|[.,]\d+)(?:e[-+]?\d+)?) ?(s|ms|sec)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[' \xa0\u202f](?=\d{3}\b)")
_MAY_BE_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")


def is_time(cell: str) -> bool:
    """Whether the cell could be a time."""
    return bool(_NUMBER.fullmatch(cell) or _CLOCK.fullmatch(cell))


def is_clock(cell: str) -> bool:
    """Whether the cell is mm:ss or hh:mm:ss, with any fraction."""
    return bool(_CLOCK.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str:
    """The table's own, for cells such as 1,234; "" if they could be read either way."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if not any("," in cell for cell in marked):
        return "."
    marks = {max(".,", key=cell.rfind) for cell in marked if not _MAY_BE_GROUPED.fullmatch(cell)}
    return marks.pop() if len(marks) == 1 else ""


def cell_ms(cell: str, unit: str, mark: str) -> int:
    """A clock, or a number of `unit`s unless it names its own, in milliseconds."""
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, only_minutes, seconds = clock.groups("0")
        return to_ms(int(hours) * 3600 + (int(minutes) + int(only_minutes)) * 60 + float(seconds.replace(",", ".")))
    if number := _NUMBER.fullmatch(cell):
        digits = _THOUSANDS.sub("", number[1].strip())
        if not (grouped := _MAY_BE_GROUPED.fullmatch(digits)):
            mark = max(".,", key=digits.rfind)
        elif grouped[2]:
            mark = "," if grouped[1] == "." else "."
        elif not mark:
            raise FloorjaxError(f"{cell!r} may have a decimal mark or a thousands mark; pass --decimal=point or comma")
        whole, _, fraction = digits.partition(mark)
        if whole.isdecimal() or not whole or _MAY_BE_GROUPED.fullmatch(whole) or "e" in whole.lower():
            plain = re.sub(r"[.,]", "", whole) + (f".{fraction}" if fraction else "")
            if re.fullmatch(r"\d*\.?\d*(e[-+]?\d+)?", plain, re.IGNORECASE):
                return to_ms(float(plain) * UNITS[(number[2] or unit).lower().removesuffix("ec")])
    raise FloorjaxError(f"{cell!r:.40} is not a time in seconds, or a clock such as 01:02.5")
