"""Chooses among the names in a file of turns, and refuses those that are evidently not one person each."""

import collections
import fnmatch
from collections.abc import Collection, Iterable, Sequence

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.names import clean_name, look_alikes
from floorjax.timeline import intervals
from floorjax.timeline.recording import MAX_PARTICIPANTS, Utterance

_SUMMARY_LABELS = {"speech", "voice", "vad", "sad", "overlap", "all", "any"}
_MANY_TURNS = 20


def matching(patterns: Iterable[str], names: Collection[str], flag: str) -> set[str]:
    """The names that a flag lists, each in full or by a pattern with *. One that matches nothing is refused."""
    chosen: set[str] = set()
    for pattern in map(clean_name, patterns):
        if not (own := [pattern] if pattern in names else [x for x in names if fnmatch.fnmatchcase(x, pattern)]):
            raise FloorjaxError(f"{flag}: {pattern!r} is not among {listed(names, 20)}")
        chosen.update(own)
    return chosen


def check_speakers(utterances: Sequence[Utterance], vouched_for: bool) -> None:
    """Refuses two spellings of one name, and a label that sums up the speakers, unless the user chose them."""
    turns = collections.defaultdict(list)
    for spoken in utterances:
        turns[spoken.speaker].append((spoken.start, spoken.end))
    if vouched_for or len(turns) > MAX_PARTICIPANTS:  # which Recording refuses
        return
    if alike := look_alikes(turns):
        raise FloorjaxError(
            f"the speakers {alike[0]!r} and {alike[1]!r} differ only in letter case, spaces or a full stop; "
            "spell one person one way, or pass --speakers=all if they are two"
        )
    for name in sorted(turns, key=lambda name: name.casefold() not in _SUMMARY_LABELS):
        if _sums_up(name, turns[name], [own for other, own in turns.items() if other != name]):
            raise FloorjaxError(
                f"the speech of {name} covers everyone else's, as a detector's summary label does; "
                f"drop it with --drop_speakers={name}, or pass --speakers=all if it is a person"
            )


def _sums_up(name: str, turns: list[tuple[int, int]], others: list[list[tuple[int, int]]]) -> bool:
    """A lecturer also talks over all the others, but mostly speaks alone. A few turns can overlap by chance."""
    own, rest = intervals.union(turns), intervals.union(*others)
    if not (both := intervals.shared_ms(own, rest)):
        return False
    covers, covered = both / intervals.total_ms(rest), both / intervals.total_ms(own)
    if name.casefold() in _SUMMARY_LABELS:
        return covers >= 0.5
    needed = 0.8 if len(rest) >= _MANY_TURNS else 0.99
    return len(rest) > 1 and (len(others) > 1 or len(rest) >= _MANY_TURNS) and covers >= needed and covered >= 0.5
