"""Who said what, when and to whom: all that annotation knows of a recording. Its dialogue acts are left behind."""

import bisect
import dataclasses
import functools
import itertools
import json
from collections.abc import Iterator
from typing import NamedTuple, Self

from floorjax.base.hashing import hash_value
from floorjax.timeline.recording import Recording

MAX_LINE_MS = 5000

Span = tuple[int, int]


class Line(NamedTuple):
    """One speaker's consecutive words, with start and end in ms and the addressees, if known."""

    speaker: str
    start: int
    end: int
    text: str
    target: tuple[str, ...] | None


@dataclasses.dataclass(frozen=True)
class Transcript:
    """A recording's participants, valid spans in ms, and lines of speech."""

    participants: tuple[str, ...]
    wearers: tuple[str, ...]
    spans: tuple[Span, ...]
    lines: tuple[Line, ...]  # by start, each inside one span

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """Builds a recording's transcript: utterances are clipped to valid spans, and joined into lines."""
        lines = (line for _, inside in itertools.groupby(_clipped(recording), _span) for line in _joined(inside))
        return cls(recording.participants, recording.wearers, recording.spans, tuple(lines))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reads what `to_json` wrote."""
        participants, wearers, spans, lines = json.loads(text)
        restored = (
            Line(who, start, end, words, to if to is None else tuple(to)) for who, start, end, words, to in lines
        )
        return cls(tuple(participants), tuple(wearers), tuple(map(tuple, spans)), tuple(restored))

    def to_json(self) -> str:
        """The transcript as the JSON text that is stored and hashed."""
        return json.dumps([self.participants, self.wearers, self.spans, self.lines])

    @property
    def digest(self) -> str:
        """A short hash of the transcript. Labels made on one are valid for another only if this is equal."""
        return hash_value(self.to_json())[:16]

    @functools.cached_property
    def _index(self) -> tuple[list[int], list[int]]:
        return [line.start for line in self.lines], list(itertools.accumulate((line.end for line in self.lines), max))

    def between(self, start_ms: int, end_ms: int) -> list[Line]:
        """The lines that overlap [start_ms, end_ms)."""
        starts, reach = self._index
        near = self.lines[bisect.bisect_right(reach, start_ms) : bisect.bisect_left(starts, end_ms)]
        return [line for line in near if line.end > start_ms]

    def said(self, speaker: str, start_ms: int, end_ms: int) -> list[Line]:
        """One speaker's lines that overlap [start_ms, end_ms)."""
        return [line for line in self.between(start_ms, end_ms) if line.speaker == speaker]


def _span(piece: tuple[int, Line]) -> int:
    return piece[0]


def _clipped(recording: Recording) -> list[tuple[int, Line]]:
    """Each utterance's part in each valid span, with the span's index."""
    ends, pieces = [end for _, end in recording.spans], []
    for spoken in recording.utterances:
        index = bisect.bisect_right(ends, spoken.start)
        while index < len(ends) and recording.spans[index][0] < spoken.end:
            start, end = max(spoken.start, recording.spans[index][0]), min(spoken.end, ends[index])
            pieces.append((index, Line(spoken.speaker, start, end, spoken.text, spoken.target)))
            index += 1
    return sorted(pieces, key=lambda piece: piece[1].start)


def _joined(pieces: Iterator[tuple[int, Line]]) -> list[Line]:
    """Touching words become a line. It breaks where someone else comes in, so that lines read in the order heard."""
    lines: list[Line] = []
    latest: dict[str, int] = {}
    reach: dict[str, int] = {}
    last_onset = 0  # the index of the latest line that began a run
    for _, piece in pieces:
        touches = piece.start <= reach.get(piece.speaker, -1)
        reach[piece.speaker] = max(piece.end, reach.get(piece.speaker, -1))
        if touches and (index := latest[piece.speaker]) >= last_onset:
            line = lines[index]
            if piece.start == line.end and piece.target == line.target and piece.end - line.start <= MAX_LINE_MS:
                lines[index] = line._replace(end=piece.end, text=f"{line.text} {piece.text}".strip())
                continue
        latest[piece.speaker] = len(lines)
        last_onset = last_onset if touches else len(lines)
        lines.append(piece)
    return lines
