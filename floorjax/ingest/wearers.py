"""How the speech cues find each view's wearer in a dataset's audio."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Self

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.names import clean_name
from floorjax.extraction.decoding import Wearer
from floorjax.extraction.settings import WearerMode
from floorjax.store.prepared import PreparedDataset
from floorjax.timeline.recording import View

_ANYONE = ""


@dataclasses.dataclass(frozen=True)
class Wearers:
    """How wearers are identified: by channel, by annotated speech, or as the near voice on a worn microphone."""

    channels: Mapping[str, int] = dataclasses.field(default_factory=dict)  # by participant
    known: bool = False

    @classmethod
    def from_flags(cls, channels: str, known: bool) -> Self:
        """Parses the wearer flags. `channels` is empty, a number, or pairs such as A:1,B:2."""
        if channels and known:
            raise FloorjaxError("give either --wearer_channel or --wearer_speech_known")
        pairs = [part.strip().rpartition(":") for part in channels.split(",") if channels]
        if not all(re.fullmatch(r"[1-9][0-9]{0,2}", number) for _, _, number in pairs):
            raise FloorjaxError(f"--wearer_channel={channels} is not a channel, counted from 1, or pairs as in A:1,B:2")
        by_person = {clean_name(person): int(number) for person, _, number in pairs}
        if len(by_person) < len(pairs) or (len(pairs) > 1 and _ANYONE in by_person):
            raise FloorjaxError(f"--wearer_channel={channels} must be one channel, or name each wearer once: A:1,B:2")
        return cls(by_person, known)

    def check_names(self, data: PreparedDataset) -> None:
        """Refuses a name that is no wearer, since the one that was meant would have their rows masked."""
        if named := self.channels.keys() - {_ANYONE}:
            wearers = {clean_name(wearer) for name in data.entries for wearer in data.recording(name).wearers}
            if unknown := sorted(named - wearers):
                raise FloorjaxError(
                    f"--wearer_channel: {listed(unknown)} is no wearer in {data.folder} ({listed(sorted(wearers))})"
                )

    @property
    def mode(self) -> WearerMode:
        """Which of the three ways is in use: "known", "channel" or "worn"."""
        return "known" if self.known else "channel" if self.channels else "worn"

    def of(self, view: View) -> Wearer | None:
        """How to find this view's wearer, or None if they have no microphone of their own, which masks its rows."""
        name, wearers = view.recording.name, view.recording.wearers
        if self.known:
            return Wearer(speech=view.wearer_speech)
        if self.channels.keys() - {_ANYONE}:
            if self.channels.keys().isdisjoint(map(clean_name, wearers)):
                raise FloorjaxError(f"--wearer_channel names none of the wearers of {name} ({listed(wearers)})")
            return Wearer(channel) if (channel := self.channels.get(clean_name(view.wearer))) else None
        if len(wearers) > 1 and name not in wearers:
            raise FloorjaxError(
                f"recording {name} has the wearers {listed(wearers)}, but one microphone or channel belongs to one "
                f"person; prepare it with --wearer, or pass --wearer_channel={wearers[0]}:1,{wearers[1]}:2 or "
                "--wearer_speech_known"
            )
        return Wearer(self.channels.get(_ANYONE, 0)) if len(wearers) == 1 or view.wearer == name else None
