"""Which recordings a study trains on, selects on and scores."""

from collections.abc import Sequence

from floorjax.base.errors import FloorjaxError
from floorjax.runs.train import Fold
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.config import StudyConfig
from floorjax.timeline.recording import NO_GAZE

_SMOKE_RECORDINGS = 3


def annotated(config: StudyConfig, data: PreparedDataset, *splits: str) -> list[str]:
    """The recordings in these splits that have the annotation which the study needs."""
    entries = (data.entries[name] for name in data.names(*splits))
    return [
        e.name for e in entries if {"all": True, "gaze": e.has_gaze, "addressee": e.has_addressees}[config.recordings]
    ]


def study_folds(config: StudyConfig, data: PreparedDataset) -> list[Fold]:
    """The study's folds: one per group when cross-fitting, or else a single one from the train and dev splits."""
    if config.recordings == "gaze" and not annotated(config, data, "all"):
        reasons = [line for line in data.manifest.notes if line.startswith(NO_GAZE)]
        why = reasons[0] if reasons else "prepare AMI, or EasyCom with its Tracked_Poses, into a new folder"
        raise FloorjaxError(f"{data.folder}: this study needs gaze or head poses, which no recording has; {why}")
    limit = _SMOKE_RECORDINGS if config.size == "smoke" else None
    train, dev = (annotated(config, data, split) for split in ("train", "dev"))
    if config.folds == "cross_fit":
        return _cross_folds(config, data, [*train, *dev], limit)
    fixed_budget = config.base.selection == "fixed-budget"
    if fixed_budget and config.score_on_test and annotated(config, data, "test"):
        return [Fold([*train, *dev])]
    if limit and not dev:
        train, dev = train[:-1], train[-1:]
    if not train or not dev:
        lacking = f"{'train' if dev else 'dev'} recordings"
        if config.recordings != "all":
            lacking += f" with {config.recordings}"
        raise FloorjaxError(f"{data.folder}: has no {lacking}; prepare another split, or pass --folds=cross_fit")
    return [Fold(train[:limit], scored=dev[:limit]) if fixed_budget else Fold(train[:limit], dev[:limit])]


def scored_in(fold: Fold) -> Sequence[str]:
    """The recordings on which a fold's model is scored: its own scored set, or else its dev set."""
    return fold.scored or fold.dev


def pretraining_fold(config: StudyConfig, data: PreparedDataset, fold: Fold) -> Fold:
    """The recordings to pre-train on: the fold's own, or training recordings speaker-disjoint from the study's."""
    if config.pretraining == "fold":
        return Fold(fold.train, fold.dev)
    if not (others := speaker_disjoint(data, annotated(config, data, "train", "dev"), data.names("train"))):
        raise FloorjaxError(f"{data.folder}: has no other training recordings to pre-train on; pass --pretraining=fold")
    return Fold(others[: _SMOKE_RECORDINGS if config.size == "smoke" else None])


def speaker_disjoint(data: PreparedDataset, names: Sequence[str], candidates: Sequence[str]) -> list[str]:
    """The candidates that share neither a group nor a person with any of `names`."""
    groups = {data.entries[name].group for name in names}
    people = {person for name in names for person in data.entries[name].identities}
    entries = (data.entries[name] for name in candidates)
    return [entry.name for entry in entries if entry.group not in groups and people.isdisjoint(entry.identities)]


def _cross_folds(config: StudyConfig, data: PreparedDataset, names: Sequence[str], limit: int | None) -> list[Fold]:
    """Where epochs are selected, the next group in turn serves as that fold's dev."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(data.entries[name].group, []).append(name)
    members, folds = list(groups.values())[:limit], []
    for index, left_out in enumerate(members):
        rest = speaker_disjoint(data, left_out, [name for group in members[index:] + members[:index] for name in group])
        selects = config.base.selection == "dev"
        dev = [name for name in rest if selects and data.entries[name].group == data.entries[rest[0]].group]
        train = [name for name in names if name in rest and name not in dev]
        folds.append(Fold(train=train, dev=dev, scored=left_out))
    if not folds or not all(fold.train for fold in folds):
        raise FloorjaxError(f"{data.folder}: its {len(groups)} groups of recordings are too few to cross-fit")
    return folds
