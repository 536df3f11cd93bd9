"""The protocol's constants and identifiers."""

from typing import Literal

from pydantic import Field

from floorjax.base.hashing import hash_value
from floorjax.base.settings import Settings
from floorjax.timeline.clock import HORIZONS, ROW_MS

Timing = Literal["pre", "post"]
PROTOCOL_IDS: dict[Timing, str] = {
    "pre": "wearer_floor_event_v2",
    "post": "wearer_floor_event_post_boundary_diagnostic_v2",
}
LEAST_RECORDINGS, LEAST_BLOCKS = 8, 10
_UNSET = 20  # what released datasets store, and their fingerprints cover


class Protocol(Settings):
    """The protocol's settings. They are fixed when data is prepared, so every run and score on it shares them."""

    min_speech_ms: int = Field(100, ge=1, le=ROW_MS)
    bridge_below_ms: int = Field(200, ge=0)
    short_resume_ms: int = Field(1000, ge=0)
    missed_latency_ms: int = Field(2000, ge=0)
    counterfactual_delay_ms: int = Field(5000, ge=ROW_MS, multiple_of=ROW_MS)
    block_ms: int = Field(120_000, ge=ROW_MS)
    min_recording_clusters: int = Field(_UNSET, ge=1)

    @property
    def least_recordings(self) -> int:
        """With so many recordings that hold a metric's events, the bootstrap draws recordings and not blocks."""
        return LEAST_RECORDINGS if self.min_recording_clusters == _UNSET else self.min_recording_clusters

    def stamp(self, timing: Timing) -> dict[str, str]:
        """The protocol's ID, the timing and a hash of the settings, which every result records."""
        constants = {**self.identifying("protocol"), "row_ms": ROW_MS, "horizons": HORIZONS}
        return {"id": PROTOCOL_IDS[timing], "timing": timing, "settings_hash": hash_value(constants)[:16]}
