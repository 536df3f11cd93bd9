"""The page: a player, and under it a timeline that moves with it."""

import collections
from pathlib import Path
from typing import Any

import jinja2

from floorjax.base.writing import write_text
from floorjax.playback.timeline import FORECAST_COLOURS, FORECAST_TITLES, OTHERS_COLOUR, WEARER_COLOUR, Timeline
from floorjax.protocol.events import FAMILIES
from floorjax.timeline.clock import ROW_MS

MAX_PEOPLE = 6
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("floorjax.playback", "."), autoescape=True)


def write_page(path: Path, timeline: Timeline, played: Path, tables: list[Path]) -> None:
    """Writes the HTML page that plays `played` above the timeline. It and the `tables` are in the page's folder."""
    template = _TEMPLATES.get_template("page.html")
    files = {"played": played.name, "is_video": played.suffix == ".mp4", "tables": [table.name for table in tables]}
    write_text(path, template.render(timeline=timeline, data=_lanes(timeline), **files))


def _lanes(timeline: Timeline) -> dict[str, Any]:
    """Each lane has one value a row, or None. Of the people, those longest in view get one."""
    moments = timeline.moments
    wearer = [moment.wearer for moment in moments]
    speech = [
        {"title": "wearer speaks", "colour": WEARER_COLOUR, "values": wearer},
        {"title": "others speak", "colour": OTHERS_COLOUR, "values": [moment.others for moment in moments]},
    ]
    speech = speech if any(value is not None for value in wearer) else []
    longest = dict(collections.Counter(who for moment in moments for who in moment.people).most_common(MAX_PEOPLE))
    for who in dict.fromkeys(who for moment in moments for who in moment.people if who in longest):
        values = [round(moment.people[who].speaking, 2) if who in moment.people else None for moment in moments]
        speech.append({"title": f"person {who} speaks", "colour": OTHERS_COLOUR, "values": values})
    forecasts = [
        {
            "title": FORECAST_TITLES[family],
            "colour": FORECAST_COLOURS[family],
            "values": [moment.scores and moment.scores[index] for moment in moments],
            "threshold": timeline.thresholds[family],
            "whileSpeaking": family == "yield",
        }
        for index, family in enumerate(FAMILIES)
    ]
    return {"rowSeconds": ROW_MS / 1000, "wearer": wearer, "speech": speech, "forecasts": forecasts}
