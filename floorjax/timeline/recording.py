"""The Recording: what every corpus reader gives, and everything else works from."""

import dataclasses
import functools
import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.timeline import intervals
from floorjax.timeline.clock import MAX_DURATION_MS, ROW_MS, whole_rows
from floorjax.timeline.intervals import Intervals

GROUP = "<group>"
NO_GAZE = "no gaze"  # starts a reader's note on why, which a study that needs gaze repeats
MAX_PARTICIPANTS = 64
_TELLING_TURNS = 10
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".sph")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm", ".avi")
# Names become file names, so they may hold no separator or control character and may not hide the file.
_UNSAFE_NAME = re.compile(r"^$|^\.|[/\\\x00-\x1f]|.{101}")

# One box per person and video frame. `person` indexes the participants; `corners` is x1, y1, x2, y2 in pixels of the
# camera image.
BOX = np.dtype([("person", "<i2"), ("start", "<i4"), ("end", "<i4"), ("corners", "<f4", (4,))])


class Utterance(NamedTuple):
    """One person's speech over [start, end) ms, with its words and addressees where they are annotated."""

    speaker: str
    start: int
    end: int
    text: str = ""
    target: tuple[str, ...] | None = None  # participants and GROUP; () is nobody, None is not annotated
    act: str = ""  # the corpus's own dialogue-act label, such as "backchannel"


class Gaze(NamedTuple):
    """Where one person looks over [start, end) ms."""

    person: str
    start: int
    end: int
    target: str | None  # a participant, or None for elsewhere


class MediaFile(NamedTuple):
    """A file that covers [start, end) of the recording. It need not be present."""

    kind: str  # "audio" or "video"
    path: str  # relative to the corpus's media folder
    start: int
    end: int


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """One conversation. Construction checks it, and puts participants, utterances and spans in order."""

    name: str
    duration_ms: int
    participants: tuple[str, ...]
    wearers: tuple[str, ...]  # one view each
    utterances: tuple[Utterance, ...]
    spans: tuple[tuple[int, int], ...]  # valid time; spans that touch have a break between them
    group: str = ""  # left out together in cross-fitting; by default the recording alone
    identities: Mapping[str, str] = dataclasses.field(default_factory=dict)  # who a participant is across recordings
    has_addressees: bool = False
    gaze: tuple[Gaze, ...] = ()
    faces: np.ndarray | None = None  # BOX records; with None, everyone counts as in view
    heads: np.ndarray | None = None
    image_size: tuple[int, int] | None = None  # width and height that the boxes refer to
    media: tuple[MediaFile, ...] = ()

    def __post_init__(self) -> None:
        ordered = {
            "participants": tuple(sorted(set(self.participants), key=natural_order)),
            "utterances": tuple(sorted(self.utterances, key=operator.attrgetter("start", "end", "speaker"))),
            "spans": tuple(sorted((int(start), int(end)) for start, end in self.spans)),
            "group": self.group or self.name,
        }
        for field, value in ordered.items():
            object.__setattr__(self, field, value)
        with error_context(f"recording {self.name!r}"):
            self._check()

    def _check(self) -> None:
        for name in (self.name, *(self.wearers if len(self.wearers) > 1 else ())):
            if _UNSAFE_NAME.search(name):
                raise FloorjaxError(f"{name!r} cannot be part of a file name (at most 100 characters, no slash)")
        if not 0 <= self.duration_ms <= MAX_DURATION_MS:
            raise FloorjaxError(f"its duration of {self.duration_ms} ms is outside the limit of 48 hours")
        if len(self.participants) > MAX_PARTICIPANTS:
            raise FloorjaxError(f"has {len(self.participants)} participants; the limit is {MAX_PARTICIPANTS}")
        if unknown := {*self.wearers, *(spoken.speaker for spoken in self.utterances)} - set(self.participants):
            raise FloorjaxError(f"{listed(sorted(unknown))} is not among {listed(self.participants)}")
        reached = 0
        for start, end in self.spans:
            if not reached <= start < end <= self.duration_ms:
                raise FloorjaxError(f"valid span {start}-{end} ms is empty or outside {reached}-{self.duration_ms} ms")
            reached = end
        for spoken in self.utterances:
            if not 0 <= spoken.start < spoken.end:
                raise FloorjaxError(f"{spoken.speaker}'s utterance at {spoken.start}-{spoken.end} ms has no length")

    @property
    def rows(self) -> int:
        """The number of whole 200 ms rows."""
        return self.duration_ms // ROW_MS

    @property
    def views(self) -> tuple["View", ...]:
        """One View for each wearer."""
        return tuple(View(self, wearer) for wearer in self.wearers)

    @property
    def row_spans(self) -> list[range]:
        """The rows wholly inside each valid span that has any."""
        return [rows for span in self.spans if (rows := whole_rows(*span))]

    @functools.cached_property
    def span_start(self) -> np.ndarray:
        """For each row, when its valid span starts, or -1 if it is in none."""
        starts = np.full(self.rows, -1)
        for start, end in self.spans:
            rows = whole_rows(start, end)
            starts[rows.start : rows.stop] = start
        return starts

    @functools.cached_property
    def speech(self) -> dict[str, Intervals]:
        """Each participant's speech as annotated, with no gap bridged."""
        pairs: dict[str, list[tuple[int, int]]] = {person: [] for person in self.participants}
        for spoken in self.utterances:
            pairs[spoken.speaker].append((spoken.start, spoken.end))
        return {person: intervals.union(own) for person, own in pairs.items()}

    @property
    def annotation(self) -> tuple[bytes, ...] | None:
        """What twins share: the speakers' speech, whatever their names.

        None for what separate clips can share by chance: one turn, or a few on whole seconds.
        """
        speech = [own for own in self.speech.values() if len(own)]
        if sum(map(len, speech)) < (2 if any((own % 1000).any() for own in speech) else _TELLING_TURNS):
            return None
        return tuple(sorted(own.tobytes() for own in speech))

    @functools.cached_property
    def in_view(self) -> dict[str, np.ndarray]:
        """For each participant, the rows in which they have a face box."""
        if self.faces is None:
            return {person: np.ones(self.rows, bool) for person in self.participants}
        times = np.stack([self.faces["start"], self.faces["end"]], axis=1)
        return {
            person: intervals.coverage(intervals.union(times[self.faces["person"] == index]), ROW_MS, self.rows) > 0
            for index, person in enumerate(self.participants)
        }


@dataclasses.dataclass(frozen=True)
class View:
    """A recording with one participant as the wearer."""

    recording: Recording
    wearer: str

    @property
    def name(self) -> str:
        """The recording's name, followed by a dot and the wearer if the recording has several."""
        several = len(self.recording.wearers) > 1
        return f"{self.recording.name}.{self.wearer}" if several else self.recording.name

    @property
    def others(self) -> tuple[str, ...]:
        """The participants other than the wearer, in the recording's order."""
        return tuple(person for person in self.recording.participants if person != self.wearer)

    @property
    def wearer_speech(self) -> Intervals:
        """The wearer's speech intervals as annotated, with no gap bridged."""
        return self.recording.speech[self.wearer]

    @property
    def others_speech(self) -> Intervals:
        """The union of everyone else's speech intervals, with no gap bridged."""
        return intervals.union(*(self.recording.speech[person] for person in self.others))


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key under which Session_2 comes before Session_10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
