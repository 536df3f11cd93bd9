"""An item is a speech boundary that may be a floor event, with the facts around it and no verdict."""

from typing import Any, NamedTuple

from pydantic import Field

from floorjax.annotation.transcript import Span
from floorjax.base.settings import Settings

ENTRY, YIELD = "wearer_entry", "int_yield"
PAUSE, HANDOVER = "false_entry_pause", "false_entry_handover"
SHORT_OVERLAP, LONG_OVERLAP = "false_yield_backchannel", "false_yield_overlap"
KINDS = (ENTRY, YIELD, PAUSE, HANDOVER, SHORT_OVERLAP, LONG_OVERLAP)
_MAX_WINDOW_MS = 60_000


class Mining(Settings):
    """Settings for what is mined and shown, and for how the blind samples are drawn."""

    look_back_ms: int = Field(3000, ge=0, le=_MAX_WINDOW_MS)  # for releases, competitors and nearby boundaries
    look_ahead_ms: int = Field(2000, ge=0, le=_MAX_WINDOW_MS)  # for nearby boundaries, resumptions and handovers
    activity_ms: int = Field(200, ge=1, le=_MAX_WINDOW_MS)  # "just before" and "just after" an offset
    crossing_tolerance_ms: int = Field(50, ge=0, le=1000)
    short_overlap_ms: int = Field(1000, ge=0)
    context_before_ms: int = Field(8000, ge=1000, le=_MAX_WINDOW_MS)
    context_after_ms: int = Field(4000, ge=1000, le=_MAX_WINDOW_MS)
    blind_share: float = Field(0.1, gt=0, le=1)
    stretch_ms: int = Field(20_000, ge=5000, le=_MAX_WINDOW_MS)
    mark_tolerance_ms: int = Field(500, ge=0, le=5000)
    seed: int = Field(0, ge=0)


class Item(NamedTuple):
    """A speech boundary to label, from one wearer's point of view, with the facts mined around it."""

    id: str
    recording: str
    wearer: str
    kind: str
    time_ms: int
    facts: dict[str, Any]

    @property
    def options(self) -> dict[str, dict[str, Any]]:
        """The releases or competitor onsets that a label may name, by their IDs."""
        return {option["id"]: option for option in self.facts.get("releases") or self.facts.get("competitors") or ()}

    @property
    def onset(self) -> str | None:
        """The ID of the item at the start of the same run if this is a wearer offset, else None."""
        return item_id(self.recording, self.wearer, ENTRY, self.facts["run_start_ms"]) if self.kind == YIELD else None

    @property
    def offset(self) -> str | None:
        """The ID of the item at the end of the same run if this is a wearer onset, else None."""
        return item_id(self.recording, self.wearer, YIELD, self.facts["run_end_ms"]) if self.kind == ENTRY else None

    def context(self, settings: Mining) -> Span:
        """The (start, end) in ms that labellers see. It never crosses a break between valid spans."""
        start, end = self.facts["span_ms"]
        before = max(settings.context_before_ms, settings.look_back_ms + 1)
        after = max(settings.context_after_ms, settings.look_ahead_ms + 1)
        return max(start, self.time_ms - before), min(end, self.time_ms + after)


def item_id(recording: str, wearer: str, kind: str, time_ms: int, speaker: str | None = None) -> str:
    """Builds an item's ID from its boundary alone, so no setting and no other item can change it."""
    return f"{recording}/{wearer}/{kind}/{time_ms}" + ("" if speaker is None else f"/{speaker}")
