"""Which tiers of a file hold speakers' turns and which their addressees. What is not evident is asked, not guessed."""

import collections
import re
from collections.abc import Sequence
from typing import NamedTuple

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.names import clean_name
from floorjax.corpora.corpus import Tally
from floorjax.corpora.speakers import matching
from floorjax.corpora.turns import ALL, NONE, TurnSettings
from floorjax.timeline import intervals
from floorjax.timeline.tiers import Annotation, Tier

_ADDRESSEE = re.compile(r"add?ressees?|(?<![a-z])addr(?![a-z])", re.IGNORECASE)
_NOT_SPEECH = re.compile(
    r"(?<![a-z])(word|phone|phoneme|syllable|comment|note|remark|translation|gloss|gesture|gaze|nod|head|hand|laugh"
    r"|laughter|noise|event|action|topic|task|phase|trial|code|coding|context|pause|silence|gap|overlap|tone|pitch"
    r"|response|yield|item)s?(?![a-z])",
    re.IGNORECASE,
)
_SILENCE = {"sil", "<sil>", "<p:>", "#", "_"}
_SILENCE_OR_WORD = {"silent", "silence", "pause", "sp"}
_TELLING_TURNS = 5


class TierSettings(TurnSettings):
    """Which tiers are what. Each flag takes names, or patterns with *."""

    speaker_tier: str = ""  # one tier whose labels are the speakers
    addressee_tiers: tuple[str, ...] = ()  # by default those with "addressee" in their name; or "none"
    span_tier: str = ""  # its annotations mark the time that was annotated
    file_pattern: str = ""  # with one file a speaker, such as {recording}_{speaker}
    silence: tuple[str, ...] = ()  # labels that are not speech; by default the usual ones


class TierNames(NamedTuple):
    """The names that the flags match, over all files."""

    speakers: set[str]  # of tiers or participants; empty unless the user chose
    dropped: set[str]
    addressees: set[str]
    labels: set[str]
    spans: set[str]


class TierChoice(NamedTuple):
    """What one file's tiers are."""

    speakers: dict[str, Tier]
    addressees: list[tuple[str, Tier]]  # each with its speaker, or with "" if all share it
    aliases: dict[str, str]
    silent: set[str]  # names of empty tiers, each of which may be a wearer or an addressee who never speaks
    annotated: list[Annotation] | None


def tier_names(tiers: Sequence[Tier], settings: TierSettings) -> TierNames:
    """Refuses a flag that matches no tier of any file."""
    names = dict.fromkeys(tier.name for tier in tiers)
    labels = matching(filter(None, [settings.speaker_tier]), names, "--speaker_tier")
    people = names | dict.fromkeys(tier.participant for tier in tiers if tier.participant and not tier.parent)
    if labels:
        people = dict.fromkeys(clean_name(x.text) for tier in tiers if tier.name in labels for x in tier.annotations)
    addressees = matching(set(settings.addressee_tiers) - {NONE}, names, "--addressee_tiers")
    return TierNames(
        speakers=matching(() if settings.speakers == (ALL,) else settings.speakers, people, "--speakers"),
        dropped=matching(settings.drop_speakers, people, "--drop_speakers"),
        addressees=addressees if settings.addressee_tiers else set(filter(_ADDRESSEE.search, names)),
        labels=labels,
        spans=matching(filter(None, [settings.span_tier]), names, "--span_tier"),
    )


def choose_tiers(
    tiers: Sequence[Tier], names: TierNames, settings: TierSettings, file: str, tally: Tally
) -> TierChoice:
    """Sorts one file's tiers, and counts those that go unused."""
    rest = [tier for tier in tiers if tier.name not in names.addressees | names.spans]
    if names.labels:
        labelled = (_without_silence(tier, settings.silence) for tier in rest if tier.name in names.labels)
        rest = [own for tier in labelled for own in _by_label(tier)]
    rest = [tier for tier in rest if not {tier.name, tier.participant} & names.dropped]
    if names.speakers:
        by_name = [tier for tier in rest if tier.name in names.speakers]
        found = by_name + [x for x in rest if x not in by_name and x.participant in names.speakers and not x.parent]
    else:
        found = [tier for tier in rest if not tier.parent]
        if not settings.speakers and not names.labels:
            found = [tier for tier in found if not (_NOT_SPEECH.search(tier.name) or _ADDRESSEE.search(tier.name))]
    speech = [own for tier in found if (own := _without_silence(tier, settings.silence)).annotations]
    tally.add("intervals labelled as silence (--silence)", file, _count(found) - _count(speech))
    if not settings.speakers and not names.labels and (doubt := _doubt(speech, found)):
        raise FloorjaxError(f"its speakers are not evident, since {doubt}. {_candidates(tiers)}")
    used = {tier.name for tier in found} | names.addressees | names.labels | names.spans
    if unused := [tier.name for tier in tiers if tier.annotations and tier.name not in used]:
        tally.add(f"files whose tiers {listed(unused)} are not read (--speakers chooses)", file)
    speakers = _named(speech, names)
    aliases = _aliases(speakers)
    silent = {tier.name: tier.participant or tier.name for tier in found if not tier.annotations and tier.name}
    spans = [each for tier in tiers if tier.name in names.spans for each in tier.annotations]
    return TierChoice(
        speakers=speakers,
        addressees=[(_owner(tier, aliases), tier) for tier in tiers if tier.name in names.addressees],
        aliases=silent | aliases,
        silent=set(silent.values()),
        annotated=spans if names.spans else None,
    )


def _without_silence(tier: Tier, given: Sequence[str]) -> Tier:
    """In a tier of words, a rare "pause" is one that somebody said."""
    counts = collections.Counter(each.text.casefold() for each in tier.annotations)
    usual = _SILENCE | {word for word in _SILENCE_OR_WORD if 20 * counts[word] >= counts.total()}
    silence = {label.casefold() for label in given} or usual
    return tier._replace(annotations=[each for each in tier.annotations if each.text.casefold() not in silence])


def _count(tiers: Sequence[Tier]) -> int:
    return sum(len(tier.annotations) for tier in tiers)


def _by_label(tier: Tier) -> list[Tier]:
    labelled = collections.defaultdict(list)
    for each in tier.annotations:
        if not (speaker := clean_name(each.text)):
            raise FloorjaxError(f"tier {tier.name} names no speaker at {each.start} ms")
        labelled[speaker].append(each._replace(text=""))
    return [Tier(speaker, own) for speaker, own in labelled.items()]


def _doubt(speech: Sequence[Tier], found: Sequence[Tier]) -> str:
    """Why these tiers may not be one speaker each, if there is a reason."""
    if not speech:
        return "no tier is named like a speaker"
    owners = [tier.participant for tier in speech]
    if any(owners) and (not all(owners) or len(set(owners)) < len(owners)):
        return "its tiers do not have one participant each"
    if not any(owners) and len(found) - len(speech) > max(2, len(speech)):
        return "most tiers are empty, as in a coding template"
    spoken = [intervals.union([each[:2] for each in tier.annotations]) for tier in speech]
    for tier, own in zip(speech, spoken, strict=True):
        if len(own) == 1 and len(tier.annotations) >= 2 * _TELLING_TURNS:
            commonest = collections.Counter(each.text for each in tier.annotations).most_common(1)[0][0]
            return f"tier {tier.name} has no pause (if a label such as {commonest!r:.30} marks them, see --silence)"
        for other, its in zip(speech, spoken, strict=True):
            is_within = intervals.shared_ms(own, its) >= 0.9 * intervals.total_ms(its)
            if other is not tier and len(other.annotations) >= _TELLING_TURNS and is_within:
                return f"tier {other.name} lies within tier {tier.name}"
    return ""


def _candidates(tiers: Sequence[Tier]) -> str:
    described = (
        f"{tier.name} ({tier.participant + ', ' if tier.participant else ''}{len(tier.annotations)})"
        for tier in tiers
        if tier.annotations and not tier.parent
    )
    return f"Choose with --speakers=TIER,TIER among these, given with their counts: {listed(described, 30)}"


def _named(speech: Sequence[Tier], names: TierNames) -> dict[str, Tier]:
    """A speaker has the name by which they were chosen, or else their participant's if that tells them apart."""
    owners = collections.Counter(tier.participant for tier in speech)
    speakers: dict[str, Tier] = {}
    for tier in speech:
        by_owner = tier.participant and (tier.participant in names.speakers or owners[tier.participant] == 1)
        name = tier.participant if by_owner and tier.name not in names.speakers else tier.name
        if not name or name in speakers:
            twice = listed(each.name or "one with no name" for each in (speakers.get(name), tier) if each)
            raise FloorjaxError(f"each speaker needs one tier with a name of its own, unlike {twice}; see --speakers")
        speakers[name] = tier
    return speakers


def _aliases(speakers: dict[str, Tier]) -> dict[str, str]:
    """From each name, of a tier or a participant, that only one speaker has."""
    pairs = {(alias, name) for name, tier in speakers.items() for alias in (name, tier.name, tier.participant) if alias}
    counts = collections.Counter(alias for alias, _ in pairs)
    return {alias: name for alias, name in sorted(pairs) if counts[alias] == 1 or alias == name}


def _owner(tier: Tier, aliases: dict[str, str]) -> str:
    """Whose addressees a tier holds: by its parent, its participant or its name, as in addressee@A."""
    rest = _ADDRESSEE.sub("", tier.name).strip(" _-@:.()[]")
    inside = [alias for alias in aliases if re.search(rf"(?<![^\W_]){re.escape(alias)}(?![^\W_])", tier.name, re.I)]
    for name in (tier.parent, tier.participant, rest, max(inside, key=len, default="") if not tier.parent else ""):
        if name in aliases:
            return aliases[name]
    # A tier of somebody who is not read, or who never speaks, must not lend its labels to the others.
    return tier.parent or tier.participant or (rest if rest != tier.name else "")
