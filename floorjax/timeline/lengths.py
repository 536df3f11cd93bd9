"""How far the row count of an array made elsewhere may be from its recording's."""

from floorjax.base.errors import FloorjaxError
from floorjax.timeline.clock import ROW_MS

MAX_SLACK_ROWS = 8
_MIN_SLACK_ROWS = 3


def check_length(found: int, rows: int) -> None:
    """Refuses an array of `found` rows that is too long or too short for a recording of `rows`.

    Tools round a recording's end differently, so a few rows are allowed, but too few to hide a wrong rate.
    """
    slack = min(MAX_SLACK_ROWS, max(_MIN_SLACK_ROWS, rows // 40))
    if abs(found - rows) > slack or (rows and not found):
        rate = f", or {found / rows * 1000 / ROW_MS:.2f} rows a second instead of 5" if rows else ""
        raise FloorjaxError(
            f"covers {found} rows where the recording has {rows}{rate}; check its frame rate and its length "
            f"(up to {slack} rows more or fewer are allowed)"
        )
