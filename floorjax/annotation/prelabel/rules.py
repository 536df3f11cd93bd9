"""A rule-based pre-labeller for English, which works offline. Like the prompts, it decides nothing on timing alone."""

import itertools
import re
from collections.abc import Sequence

from floorjax.annotation import frozen, items, suggestions
from floorjax.annotation.items import Item
from floorjax.annotation.store import Store
from floorjax.annotation.suggestions import Prelabel
from floorjax.annotation.transcript import Line, Transcript
from floorjax.annotation.vocabulary import BACKCHANNEL, BACKCHANNEL_OFFSET, checked_label
from floorjax.base.progress import progress

VERSION = 1
_WORD = re.compile(r"\w+(?:['-]\w+)*")
_TOKENS = frozenset(
    _WORD.findall("mm mmm hmm hm mm-hmm mhm mmhmm uh-huh huh oh ah aha wow")
    + _WORD.findall("yeah yep yup yes okay ok kay right alright sure")
)
_FILLERS = frozenset(_WORD.findall("uh um er erm eh"))
_UNFINISHED = frozenset(_WORD.findall("a an and because but for i if in my of or our so the to uh um we which with"))
_MAX_TOKENS = 3
_GOES_ON_MS = 1000  # a token with more speech this soon after it opens a turn
_OWN_PAUSE_MS = 2000
_REPLY_MS = 1500
_BATCH = 5000
_CODE = re.compile(r"\[\w\]")

Verdict = tuple[str, str | None, str]  # subtype, choice and why


def prelabel_by_rules(store: Store, ids: Sequence[str]) -> None:
    """Stores a rule-based suggestion for each of these items."""
    frozen.require(store, "rules", {"version": VERSION})
    store.put("rules", {"version": VERSION})
    selected = progress(store.selected(ids), "rules", len(ids))
    labelled = ((item.id, [rule_prelabel(item, store.transcript(item.recording))]) for item in selected)
    while batch := list(itertools.islice(labelled, _BATCH)):
        suggestions.save(store, suggestions.RULES, batch)


def rule_prelabel(item: Item, transcript: Transcript) -> Prelabel:
    """The rules' label for one item, with the reason as its evidence."""
    subtype, choice, why = _verdict(item, transcript)
    return Prelabel(checked_label(item, subtype, choice), why)


def _words(lines: Sequence[Line]) -> list[str]:
    return _WORD.findall(_CODE.sub(" ", " ".join(line.text for line in lines)).lower())


def _is_token(lines: Sequence[Line]) -> bool:
    words = _words(lines)
    return 0 < len(words) <= _MAX_TOKENS and set(words) <= _TOKENS


def _is_turn(lines: Sequence[Line]) -> bool:
    return bool(set(_words(lines)) - _TOKENS - _FILLERS)


def _verdict(item: Item, transcript: Transcript) -> Verdict:
    facts = item.facts
    said = transcript.said(facts["speaker"], facts["run_start_ms"], facts["run_end_ms"])
    if item.time_ms in facts["span_ms"]:
        return "cut_by_edge", None, "The boundary is the edge of a valid span."
    if not any(line.text for line in said):
        return "no_transcript", None, "The run has no words."
    if not _words(said) and any("[U]" in line.text for line in said):
        return "unintelligible", None, "The run has no intelligible word."
    if item.kind in (items.PAUSE, items.HANDOVER):
        return _false_entry(item, transcript, said)
    if set(_words(said)) <= _FILLERS:
        return "non_event", None, "Only laughter, noise or a filler."
    if item.kind in (items.ENTRY, items.YIELD):
        return (_entry if item.kind == items.ENTRY else _yield)(item, transcript, said)
    if not _is_turn(transcript.said(item.wearer, facts["wearer_start_ms"], facts["wearer_end_ms"])):
        return "floor_not_held", None, "The wearer says nothing of substance."
    if _is_turn(said):
        return "failed_takeover", None, "Words of substance, which the wearer talks through."
    return "listener_backchannel", None, "Only tokens of attention, while the wearer talks on."


def _is_backchannel(item: Item, transcript: Transcript, said: Sequence[Line]) -> bool:
    """A token of attention that opens no turn, said while or just after someone else has one."""
    if not _is_token(said):
        return False
    start, end, (first, last) = item.facts["run_start_ms"], item.facts["run_end_ms"], item.facts["span_ms"]
    before = [line for line in transcript.between(max(first, start - _REPLY_MS), end) if line.speaker != item.wearer]
    asked = any(line.text.endswith("?") and line.target == (item.wearer,) for line in before)
    goes_on = _is_turn(transcript.said(item.wearer, end, min(last, end + _GOES_ON_MS)))
    return bool(before) and not asked and not goes_on


def _entry(item: Item, transcript: Transcript, said: Sequence[Line]) -> Verdict:
    def has_turn(speaker: str, start: int, end: int) -> bool:
        first, last = item.facts["span_ms"]
        return _is_turn(transcript.said(speaker, max(first, start), min(last, end)))

    if _is_backchannel(item, transcript, said):
        return BACKCHANNEL, None, "Only tokens of attention, and no turn follows."
    onset = item.time_ms
    ended = (x for x in item.options.values() if has_turn(x["speaker"], x["time_ms"] - x["run_ms"], x["time_ms"]))
    release = next((each for each in ended if not each["wearer_speech_intervenes"]), None)
    talking = [each for each in item.facts["talking_at_onset"] if has_turn(each, onset - _REPLY_MS, onset)]
    if not release and has_turn(item.wearer, onset - (_GOES_ON_MS if talking else _OWN_PAUSE_MS), onset):
        return "resumption", None, "The wearer adds to their own words, and no turn has ended between."
    if any(has_turn(speaker, onset + _GOES_ON_MS, onset + 2 * _GOES_ON_MS) for speaker in talking):
        if not _is_turn(said):
            return "ambiguous", None, "Only tokens, inside someone else's turn."
        return "interruption", None, "Words of substance, begun inside a turn that goes on."
    if talking:
        return "response", None, f"The wearer speaks next, over the last words of {talking[0]}'s turn."
    if release and release["delay_ms"] <= _REPLY_MS:
        return "response", release["id"], f"The wearer speaks next after {release['speaker']}'s turn."
    if not _is_turn(said):
        return "ambiguous", None, "Only tokens, on a free floor."
    return "self_selection", release["id"] if release else None, "Words of substance on a free floor."


def _yield(item: Item, transcript: Transcript, said: Sequence[Line]) -> Verdict:
    if _is_backchannel(item, transcript, said):
        return BACKCHANNEL_OFFSET, None, "The run is only tokens of attention."
    resumes = item.facts["next_wearer_onset_ms"]
    if (
        resumes is not None
        and resumes - item.time_ms <= _GOES_ON_MS
        and _is_turn(transcript.said(item.wearer, resumes, resumes + 1))
    ):
        return "no_takeover", None, "The wearer's words go on after a short pause."
    unfinished = said[-1].text.endswith("-") or _words(said)[-1] in _UNFINISHED
    for rival in item.options.values() if _is_turn(said) else ():
        theirs = transcript.said(rival["speaker"], rival["time_ms"], rival["time_ms"] + rival["run_ms"])
        if rival["crosses"] and _is_turn(theirs):
            if not unfinished:
                return "ambiguous", None, f"{rival['speaker']} takes over, but the wearer may have finished."
            return "competitive", rival["id"], f"The wearer breaks off, and {rival['speaker']} goes on."
    if unfinished:
        return "no_takeover", None, "The wearer breaks off with no competing turn."
    return "turn_completed", None, "The words do not break off, and no turn competes."


def _false_entry(item: Item, transcript: Transcript, said: Sequence[Line]) -> Verdict:
    facts = item.facts
    following = transcript.said(facts["next_speaker"], facts["next_start_ms"], facts["next_end_ms"])
    if not _is_turn(said) or not _is_turn(following):
        return "not_a_turn", None, "One side of the boundary has no words of substance."
    if item.wearer in (facts["target"] or ()) and (item.kind == items.HANDOVER or said[-1].text.endswith("?")):
        return "floor_offered", None, "The words before the boundary address the wearer."
    if item.kind == items.PAUSE:
        return "speaker_continues", None, "The same speaker has words of substance on both sides."
    return "other_to_other", None, "Two other people have words of substance, one after the other."
