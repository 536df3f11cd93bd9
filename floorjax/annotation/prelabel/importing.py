"""Pre-labels made elsewhere: JSON lines, read through a field map and matched to items by recording, kind and time."""

import bisect
import collections
import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from floorjax.annotation import frozen, suggestions
from floorjax.annotation.items import KINDS, Item
from floorjax.annotation.store import Store
from floorjax.annotation.suggestions import Prelabel
from floorjax.annotation.vocabulary import checked_label
from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.hashing import hash_value
from floorjax.base.progress import progress
from floorjax.base.reading import read_json, read_text
from floorjax.base.settings import Settings, validated
from floorjax.timeline.clock import to_ms

Place = str | tuple[str, ...]  # a dotted path into a row; the values at several are joined with "/"


class FieldMap(Settings):
    """Where an imported row keeps each field, and how its values translate to floorjax's names."""

    recording: Place = "recording"
    wearer: Place = "wearer"  # needed only where a recording has several
    kind: Place = "kind"
    time: str = "time_ms"
    time_unit: Literal["ms", "s"] = "ms"
    label: Place = "subtype"
    sceptical_label: Place | None = None
    choice_time: str | None = None  # of the release or the competitor's onset
    evidence: Place = "evidence"
    values: dict[Literal["recording", "wearer", "kind", "label"], dict[str, str]] = Field(default_factory=dict)
    tolerance_ms: int = Field(100, ge=0, le=2000)  # readers of EasyCom's frame numbers differ by up to 100 ms

    @model_validator(mode="after")
    def _unit_is_stated(self) -> Self:
        if "time" in self.model_fields_set and "time_unit" not in self.model_fields_set:
            raise ValueError('a map that names the time must give its time_unit too, "ms" or "s"')
        return self


class Unmatched(NamedTuple):
    """An imported row that gave no pre-label, with its line number and the cause."""

    line: int
    cause: str
    row: str


def import_prelabels(
    store: Store, path: Path, field_map: Path | None, split: Sequence[str], never_freeze: bool
) -> tuple[int, list[Unmatched]]:
    """Stores a JSON-lines file's pre-labels for `split`. Returns how many items got one, and the rows that gave none.

    Pre-labels that would rule out freezing the store need `never_freeze`.
    """
    fields = validated(FieldMap, read_json(field_map), field_map) if field_map else FieldMap()
    frozen.require(store, "imported", fields.plain())
    # Not str.splitlines, which would also cut at separators that JSON allows inside a string.
    texts = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    rows = {number: text for number, text in enumerate(texts, start=1) if text.strip()}
    matcher, causes = _Matcher(store, fields, split), {}
    claims: dict[str, dict[int, list[Prelabel]]] = collections.defaultdict(dict)
    for number, text in progress(rows.items(), "matching"):
        try:
            item, prelabels = matcher.read(text)
            claims[item.id][number] = prelabels
        except FloorjaxError as error:
            causes[number] = str(error)
    matched = {}
    for item_id, claimed in claims.items():
        if len({tuple(prelabel.label for prelabel in prelabels) for prelabels in claimed.values()}) == 1:
            first_line, *repeats = claimed
            matched[item_id] = claimed[first_line]
            causes |= dict.fromkeys(repeats, f"repeats line {first_line}")
        else:
            causes |= dict.fromkeys(claimed, f"lines {listed(claimed)} give {item_id} different labels")
    unmatched = [Unmatched(number, causes[number], rows[number]) for number in sorted(causes)]
    if not matched:
        first = f"line {unmatched[0].line}: {unmatched[0].cause}" if unmatched else "it is empty"
        raise FloorjaxError(f"{path}: no row matches an item ({first})")
    if not never_freeze:
        frozen.require_freezable(store, sorted({item.recording for item in store.selected(list(matched))}))
    store.put("imported", fields.plain())
    suggestions.save(store, f"imported from {path.name} ({hash_value(matched)[:8]})", matched.items())
    return len(matched), unmatched


def _folded(name: object) -> str:
    whole = isinstance(name, float) and name.is_integer()  # data frames turn an ID of 7 into 7.0
    return (f"{name:.0f}" if whole else str(name)).strip().casefold()


class _Matcher:
    def __init__(self, store: Store, fields: FieldMap, split: Sequence[str]) -> None:
        self.store, self.fields, self.wanted = store, fields, set(store.recordings(split))
        self.recordings = {_folded(name): name for name in store.splits}
        self.renames = {
            field: {_folded(theirs): ours for theirs, ours in names.items()} for field, names in fields.values.items()
        }
        self._boundaries = functools.cache(self._read_boundaries)

    def read(self, text: str) -> tuple[Item, list[Prelabel]]:
        with error_context("not a JSON object on one line", ValueError, RecursionError):
            row = json.loads(text)
        fields, item = self.fields, self._item(row)
        choice = None
        if fields.choice_time and _value(row, fields.choice_time) not in (None, ""):
            times = [(option["time_ms"], name) for name, option in item.options.items()]
            choice = self._nearest(sorted(times), self._time(row, fields.choice_time), "listed release or competitor")
        places = [fields.label, *([fields.sceptical_label] if fields.sceptical_label else [])]
        names = [self._name(row, place, "label") for place in places]
        labels = [checked_label(item, name, choice, may_disagree=len(places) == 1) for name in names]
        return item, [Prelabel(labels[0], str(_value(row, fields.evidence) or "")[:400]), *map(Prelabel, labels[1:])]

    def _item(self, row: Any) -> Item:
        fields = self.fields
        if not (recording := self.recordings.get(name := self._name(row, fields.recording, "recording"))):
            raise FloorjaxError(f"{name!r:.60} is not a mined recording ({listed(self.recordings.values(), 3)})")
        if recording not in self.wanted:
            raise FloorjaxError(f"{recording} is not in --split")
        if (kind := self._name(row, fields.kind, "kind")) not in KINDS:
            raise FloorjaxError(f"{kind!r:.60} is not a kind of item ({listed(KINDS)})")
        by_wearer = self._boundaries(recording)
        named = len(by_wearer) > 1 or _value(row, fields.wearer) is not None
        wearer = self._name(row, fields.wearer, "wearer") if named else next(iter(by_wearer), "")
        if wearer not in by_wearer:
            raise FloorjaxError(f"{wearer!r:.60} is not a wearer in {recording} ({listed(by_wearer)})")
        nearest = self._nearest(by_wearer[wearer][kind], self._time(row, fields.time), f"{kind} item")
        return next(self.store.selected([nearest]))

    def _read_boundaries(self, recording: str) -> dict[str, dict[str, list[tuple[int, str]]]]:
        found: dict[str, dict[str, list[tuple[int, str]]]] = {
            _folded(wearer): collections.defaultdict(list) for wearer in self.store.transcript(recording).wearers
        }
        statement = "SELECT wearer, kind, time_ms, id FROM items WHERE recording = ? ORDER BY time_ms, id"
        for wearer, kind, time, item in self.store.query(statement, recording):
            found[_folded(wearer)][kind].append((time, item))
        return found

    def _name(self, row: Any, place: Place, field: Any) -> str:
        if (value := _value(row, place)) is None:
            raise FloorjaxError(f"has no {field} at {place!r}; say where it is in the field map")
        return _folded(self.renames.get(field, {}).get(_folded(value), value))

    def _time(self, row: Any, place: str) -> int:
        if (value := _value(row, place)) is None:
            raise FloorjaxError(f"has no time at {place!r}; say where it is in the field map")
        with error_context(f"{place} is not a number", ValueError):
            number = float(str(value))
        return to_ms(number / 1000 if self.fields.time_unit == "ms" else number)

    def _nearest(self, times: list[tuple[int, str]], time: int, what: str) -> str:
        index = bisect.bisect_left(times, (time, ""))
        near = sorted((abs(each - time), name) for each, name in times[max(0, index - 2) : index + 2])
        if not near or near[0][0] > self.fields.tolerance_ms:
            nearest = f"; the nearest is {near[0][0]} ms away" if near else ""
            raise FloorjaxError(f"no {what} within {self.fields.tolerance_ms} ms of {time} ms{nearest}")
        if len(near) > 1 and near[0][0] == near[1][0]:
            raise FloorjaxError(f"{near[0][1]} and {near[1][1]} are equally near {time} ms")
        return near[0][1]


def _value(row: Any, place: Place) -> Any:
    if isinstance(place, tuple):
        return "/".join(_folded(value) for part in place if (value := _value(row, part)) is not None) or None
    for key in [place] if isinstance(row, Mapping) and place in row else place.split("."):
        row = row.get(key) if isinstance(row, Mapping) else None
    return row
