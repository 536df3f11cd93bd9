"""What the review page shows of an item or a stretch, as plain data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from floorjax.annotation import items
from floorjax.annotation.decisions import DISPUTES, Decision
from floorjax.annotation.items import Item
from floorjax.annotation.review.stretches import MARKS, Stretch
from floorjax.annotation.review.wording import clock, label_text, option_text, seconds, spaced
from floorjax.annotation.store import Store
from floorjax.annotation.suggestions import Suggestion
from floorjax.annotation.transcript import Span
from floorjax.annotation.vocabulary import Label, subtypes, vocabulary

_STRETCH_MARGIN_MS = 3000
_REASON_KEYS = {
    "ambiguous": "a",
    "needs_audio_or_video": "v",
    "no_transcript": "n",
    "unintelligible": "i",
    "wrong_timing": "t",
    "wrong_speaker": "s",
    "cut_by_edge": "e",
}
_FLAGS = {
    "wearer_speech_intervenes": "wearer speech intervenes",
    "onset_intervenes": "another onset intervenes",
    "concurrent_speech": "concurrent speech",
    "already_talking": "already talking",
    "began_during": "began during the wearer's speech",
    "active_before": "active just before",
    "active_after": "active just after",
    "crosses": "crosses the offset",
}


def item_screen(store: Store, item: Item, own: Decision | None) -> dict[str, Any]:
    """The page's data for an item: transcript, facts, options, labels on offer, and the reviewer's own label."""
    kind = vocabulary()["kinds"][item.kind]
    labels = [
        {
            "key": _REASON_KEYS.get(name, str(number)),
            "subtype": name,
            "name": spaced(name),
            "group": f"{spaced(definition['verdict']).capitalize()}: {spaced(definition['type'])}",
            "meaning": definition["meaning"],
            "takes_choice": definition["takes_choice"] and bool(item.options),
        }
        for number, (name, definition) in enumerate(subtypes(item.kind).items(), start=1)
    ]
    options = [
        {**option, "name": option_text(item, name), "text": _described(option, option_text(item, name))}
        for name, option in item.options.items()
    ]
    return {
        **_scene(store, item.recording, item.wearer, item.time_ms, item.context(store.settings)),
        "title": kind["title"],
        "question": kind["question"],
        "run": [item.facts[key] for key in ("speaker", "run_start_ms", "run_end_ms")],
        "facts": list(_facts(item)),
        "choice_name": kind.get("choice"),
        "options": [*options, {"id": None, "name": option_text(item, None), "text": "None"}] if options else [],
        "labels": labels,
        "own": own and _shown(item, own.label),
    }


def hints(item: Item, suggestion: Suggestion | None, decisions: Sequence[Decision]) -> dict[str, Any]:
    """The page's data that blind modes withhold: the suggestion, and these decisions' labels."""
    reviews = [
        {"reviewer": each.reviewer, "is_ruling": each.mode == DISPUTES, **_shown(item, each.label)}
        for each in decisions
    ]
    if not suggestion:
        return {"suggestion": None, "reviews": reviews}
    passes = [{"text": label_text(item, each.label), "evidence": each.evidence} for each in suggestion.passes]
    shown = {**_shown(item, suggestion.label), "source": suggestion.source, "passes": passes}
    return {"suggestion": shown, "reviews": reviews}


def _shown(item: Item, label: Label) -> dict[str, Any]:
    return {**label.plain(), "text": label_text(item, label)}


def stretch_screen(store: Store, stretch: Stretch, own: Decision | None) -> dict[str, Any]:
    """The page's data for a stretch: transcript, kinds of mark, and the reviewer's own marks."""
    first, last = next(span for span in store.transcript(stretch.recording).spans if stretch.start < span[1])
    window = max(first, stretch.start - _STRETCH_MARGIN_MS), min(last, stretch.end + _STRETCH_MARGIN_MS)
    labels = [
        {"key": str(number), "subtype": name, "name": spaced(name), "group": "Mark", "meaning": mark.meaning}
        for number, (name, mark) in enumerate(MARKS.items(), start=1)
    ]
    return {
        **_scene(store, stretch.recording, stretch.wearer, stretch.start, window),
        "title": "Random stretch",
        "question": "Put the cursor on each event in the unshaded part, and mark it. Then finish.",
        "stretch": [stretch.start, stretch.end],
        "marks": own.body["marks"] if own else [],
        "finished": bool(own and own.body["finished"]),
        "labels": labels,
    }


def _scene(store: Store, recording: str, wearer: str, time_ms: int, window: Span) -> dict[str, Any]:
    transcript = store.transcript(recording)
    lines = transcript.between(*window)
    speaking = {line.speaker for line in lines}
    few = len(transcript.participants) <= 6
    return {
        "recording": recording,
        "wearer": wearer,
        "lanes": [wearer, *(each for each in transcript.participants if each != wearer and (few or each in speaking))],
        "time_ms": time_ms,
        "where": f"{recording} at {clock(time_ms)}",
        "window": window,
        "lines": [line._asdict() for line in lines],
    }


def _described(facts: Mapping[str, Any], lead: str) -> str:
    notes = [words for flag, words in _FLAGS.items() if facts.get(flag)]
    if facts.get("crosses_with_tolerance") and not facts["crosses"]:
        notes.append("crosses it within the tolerance")
    if facts.get("overlap_ms"):
        notes.append(f"overlap {seconds(facts['overlap_ms'])}")
    return f"{lead}: {', '.join(notes)}" if notes else lead


def _facts(item: Item) -> Iterator[str]:
    facts, time = item.facts, item.time_ms
    yield f"{facts['speaker']} speaks for {seconds(facts['run_end_ms'] - facts['run_start_ms'])}"
    if item.kind == items.ENTRY:
        if facts["previous_wearer_end_ms"] is not None:
            yield f"The wearer last spoke {seconds(time - facts['previous_wearer_end_ms'])} earlier"
        yield f"Talking at the onset: {', '.join(facts['talking_at_onset']) or 'nobody'}"
    elif item.kind == items.YIELD:
        yield from (text for each in facts["others"] if (text := _described(each, each["speaker"])) != each["speaker"])
        if facts["next_onset"]:
            yield f"Next onset: {facts['next_onset'][1]} at {seconds(facts['next_onset'][0] - time, '+')}"
        if facts["next_wearer_onset_ms"] is not None:
            yield f"The wearer speaks again at {seconds(facts['next_wearer_onset_ms'] - time, '+')}"
    elif item.kind in (items.PAUSE, items.HANDOVER):
        yield f"{facts['next_speaker']} starts at {seconds(facts['gap_ms'], '+')}, and the wearer is silent"
    else:
        yield f"The wearer talks on until {seconds(facts['wearer_end_ms'] - time, '+')}"
