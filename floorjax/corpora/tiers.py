"""From the tiers of ELAN and Praat files to speaker turns: which tiers are speakers, and which files go together."""

import collections
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.base.progress import progress
from floorjax.corpora.corpus import Corpus, Tally
from floorjax.corpora.speaker_tiers import TierChoice, TierSettings, choose_tiers, tier_names
from floorjax.corpora.turns import Turns, corpus_of, name_parts, turns_of
from floorjax.timeline import intervals
from floorjax.timeline.recording import MediaFile, Utterance
from floorjax.timeline.tiers import Annotation, Tier

_SAME_LENGTH_MS = 1000
_PATTERN = "--file_pattern"


class TierFile(NamedTuple):
    """An ELAN or Praat file."""

    path: Path
    tiers: list[Tier]
    extent: tuple[int, int | None]
    media: Sequence[MediaFile] = ()


def read_tier_files(
    corpus: str, source: Path, paths: list[Path], parse: Callable[[Path], TierFile], settings: TierSettings
) -> Corpus:
    """The corpus in these files."""
    tally, files = Tally(), []
    for path in progress(paths, "reading tiers"):
        file = parse(path) if path.stat().st_size else None
        if file and any(tier.annotations for tier in file.tiers):
            files.append(file)
        else:
            tally.add("empty files, left out", path.stem)
    with error_context(source):
        choice = tier_names([tier for file in files for tier in file.tiers], settings)
    chosen = []
    for file in files:
        with error_context(file.path):
            chosen.append((file, choose_tiers(file.tiers, choice, settings, file.path.stem, tally)))
    turns: dict[str, Turns] = {}
    pattern = settings.file_pattern or _evident_pattern(chosen, settings, tally)
    for file, own in chosen:
        with error_context(file.path):
            if pattern:
                _add_speakers_file(turns, file, own, pattern, tally)
            else:
                name = clean_name(file.path.stem)
                _add(turns_of(turns, name, file.path), name, file, own, tally)
    return corpus_of(corpus, source, turns, settings, tally)


def _evident_pattern(chosen: list[tuple[TierFile, TierChoice]], settings: TierSettings, tally: Tally) -> str:
    """Where every file has one speaker, the files of a recording must be evident from their names and lengths."""
    if not chosen or any(len(own.speakers) > 1 for _, own in chosen):
        return ""
    for separator in "_-. ":
        groups = collections.defaultdict(list)
        for file, _ in chosen:
            recording, _, speaker = file.path.stem.rpartition(separator)
            groups[recording].append((speaker, file.extent[1]))
        if "" not in groups and any(len(own) > 1 for own in groups.values()) and all(map(_are_one, groups.values())):
            for recording, own in groups.items():
                tally.add(f"files of one speaker, joined as {{recording}}{separator}{{speaker}}", recording, len(own))
            return f"{{recording}}{separator}{{speaker}}"
    if settings.speakers or settings.speaker_tier:
        return ""
    file, choice = chosen[0]
    raise FloorjaxError(
        f"{file.path}: has one tier of speech ({listed(choice.speakers)}), so the speakers are not evident. With one "
        f"file a speaker, pass their folder and {_PATTERN}={{recording}}_{{speaker}}; if the tier's labels are the "
        "speakers, --speaker_tier=TIER; for a monologue, --speakers=all"
    )


def _are_one(files: list[tuple[str, int | None]]) -> bool:
    """talk_1 and talk_2 may as well be two recordings, unless they are equally long."""
    if len(ends := [end for _, end in files if end]) == len(files):
        return max(ends) - min(ends) <= _SAME_LENGTH_MS
    return not any(re.search(r"\d", speaker) for speaker, _ in files)


def _add_speakers_file(turns: dict[str, Turns], file: TierFile, own: TierChoice, pattern: str, tally: Tally) -> None:
    parts = name_parts(pattern, file.path.stem, _PATTERN)
    name, speaker = parts.get("recording") or clean_name(file.path.absolute().parent.name), parts["speaker"]
    if len(own.speakers) > 1:
        raise FloorjaxError(f"is one speaker's, but has the tiers {listed(own.speakers)}; choose with --speakers")
    recording = turns.setdefault(name, Turns(file.path))
    if speaker in recording.declared:
        raise FloorjaxError(f"{speaker} of recording {name} has another file too; keep one")
    renamed = own._replace(
        speakers=dict(zip([speaker], own.speakers.values(), strict=False)),
        addressees=[(speaker, tier) for _, tier in own.addressees],
        aliases={},
        silent={speaker},
    )
    _add(recording, name, file._replace(media=()), renamed, tally)  # its media is one speaker's microphone


def _add(turns: Turns, name: str, file: TierFile, own: TierChoice, tally: Tally) -> None:
    ends = [end for end in (turns.extent[1], file.extent[1]) if end]
    turns.extent, turns.media = (max(turns.extent[0], file.extent[0]), min(ends, default=None)), file.media
    turns.declared |= own.silent
    turns.aliases |= own.aliases
    if own.annotated is not None:
        spans = [(start, end) for start, end in intervals.union([each[:2] for each in own.annotated]).tolist()]
        turns.annotated = spans if turns.annotated is None else intervals.common_spans(spans, turns.annotated)
    labels = _labels_by_speaker(own)
    for speaker, tier in own.speakers.items():
        said, used = sorted(tier.annotations), set()
        for (start, end, text), label in zip(said, _last_labels(said, labels[speaker]), strict=True):
            turns.add(Utterance(speaker, start, end, text, label and (label.text,)), name, tally)
            used.add(label)
        tally.add("addressee labels that end no turn, unused", name, len(set(labels.pop(speaker)) - used))
    tally.add("addressee labels that end no turn, unused", name, sum(map(len, labels.values())))


def _labels_by_speaker(own: TierChoice) -> dict[str, list[Annotation]]:
    """A label on a tier that all share is of the speaker who talks most under it, and least beyond it."""
    labels = collections.defaultdict(list)
    speech = {name: intervals.union([each[:2] for each in tier.annotations]) for name, tier in own.speakers.items()}

    def fit(speaker: str, label: Annotation) -> tuple[bool, int, int]:
        runs = speech[speaker]
        runs = runs[np.searchsorted(runs[:, 1], label.start, "right") : np.searchsorted(runs[:, 0], label.end)]
        inside = intervals.total_ms(np.clip(runs, label.start, label.end))
        return inside > 0 and label.text != speaker, inside, -intervals.total_ms(runs)

    for owner, tier in own.addressees:
        for label in (each for each in tier.annotations if each.text and speech):
            labels[owner or max(speech, key=lambda speaker: fit(speaker, label))].append(label)
    return labels


def _last_labels(said: list[Annotation], labels: list[Annotation]) -> Iterator[Annotation | None]:
    """For each turn, the last label that covers half of it or lies half inside it: a response follows a turn's end."""
    labels = sorted(labels)
    starts, reach = np.array([x.start for x in labels]), np.maximum.accumulate([x.end for x in labels] or [0])
    for start, end, _ in said:
        near = labels[np.searchsorted(reach, start, "right") : np.searchsorted(starts, end)] if labels else []
        fitting = [x for x in near if 2 * (min(x.end, end) - max(x.start, start)) >= min(x.end - x.start, end - start)]
        yield next((x for x in fitting if (x.start, x.end) == (start, end)), fitting[-1] if fitting else None)
