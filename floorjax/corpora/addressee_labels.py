"""From addressee labels as people type them to the targets of utterances."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.names import clean_name
from floorjax.corpora.corpus import Tally
from floorjax.timeline.recording import GROUP, Utterance

_GROUP = {"group", "all", "everyone", "everybody", GROUP}
_NOBODY = {"none", "nobody", "self"}
_NOT_ANNOTATED = {"", "?", "-", "na", "n/a", "<na>", "nan", "null", "unknown", "unclear"}
_BETWEEN_NAMES = re.compile(r"[,;/|+&]| and ")


def with_targets(
    utterances: Sequence[Utterance],
    people: Collection[str],
    silent: Collection[str],
    aliases: Mapping[str, str],
    recording: str,
    tally: Tally,
) -> list[Utterance]:
    """Replaces each target, which is a label as written, by the participants that it names, or the `silent` people."""
    known = {alias.casefold(): person for alias, person in aliases.items()}
    known |= {person.casefold(): person for person in (*sorted(silent), *sorted(people))}

    @functools.cache
    def words(label: str) -> list[str]:
        whole = clean_name(label).casefold()
        if whole in known or whole in _NOT_ANNOTATED:
            return [whole] if whole in known else []
        parts = [part.strip(" '\"[]") for part in _BETWEEN_NAMES.split(whole)]
        spaced = [part.split() if set(part.split()) <= known.keys() and part not in known else [part] for part in parts]
        return [word for own in spaced for word in own]

    resolved, labelled = [], 0
    strange: list[str] = []
    for spoken in utterances:
        own = words(spoken.target[0]) if spoken.target else []
        unknown = [word for word in own if word not in known and word not in _GROUP | _NOBODY]
        strange += unknown[:1]
        labelled += bool(own)
        target = _target(own, known, spoken.speaker, set(people)) if own and not unknown else None
        resolved.append(spoken if target == spoken.target else spoken._replace(target=target))
    if len(strange) > labelled / 2:
        raise FloorjaxError(
            f"most addressee labels ({listed(sorted(set(strange)))}) are not its speakers ({listed(sorted(people))}), "
            "group or none; mend them, or go without: --addressee_tiers=none or --addressee_column=none"
        )
    for word in strange:
        tally.add(f"addressee labels {word!r:.30}, who is no speaker, read as not annotated", recording)
    return resolved


def _target(words: list[str], known: Mapping[str, str], speaker: str, people: set[str]) -> tuple[str, ...] | None:
    """As in AMI, a list of everyone else is the group, and the speaker's own name says nothing."""
    named = {known[word] for word in words if word in known} - {speaker}
    rest = {word for word in words if word not in known}
    if rest & _GROUP or (len(named) > 1 and named >= people - {speaker}):
        return (GROUP,)
    return tuple(sorted(named)) if named or rest else None
