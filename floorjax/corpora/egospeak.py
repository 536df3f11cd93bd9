"""EgoSpeak's layout, or a bare folder of (rows, 3) targets. Speech is rebuilt from the targets, on the 200 ms grid."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.names import clean_name
from floorjax.base.progress import progress
from floorjax.base.reading import read_json
from floorjax.base.settings import Settings, validated
from floorjax.corpora.corpus import Corpus, Tally, files_with_suffix
from floorjax.corpora.recipe import Facts, Recipe, own_split
from floorjax.protocol.splits import named_split
from floorjax.timeline.activity import read_activity
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.intervals import runs_of
from floorjax.timeline.recording import Recording, Utterance

TARGETS = "target_perframe"
INFO = "data_info.json"
FEATURE_FOLDERS = {"vision": "rgb_kinetics_resnet50", "audio": "audio_wav2vec2"}  # by the stream that each becomes
PEOPLE = ("wearer", "others")
TARGETS_ALONE = (
    "Read from per-row targets alone: the others are one speaker, so resume and handover are not told apart; "
    "times lie on the 200 ms grid; and any cut in a recording is unmarked."
)

UNKNOWN_CAUSALITY = (
    "EgoSpeak does not publish how its RGB and audio features were made, so a model that reads them may see past a "
    "row's cutoff."
)


class EgoSpeak(Settings):
    """Where the split is found."""

    data_info: str = ""  # its path, if it is not in the source folder or the one above
    dataset: str = ""  # its key, if several fit the recordings


class _Entry(TypedDict):
    fps: NotRequired[Literal[5]]
    num_classes: NotRequired[Literal[3]]
    train_session_set: list[str]
    test_session_set: list[str]


def _targets_folder(source: Path) -> Path:
    """`source` is that folder, a data_info.json, or a folder up to three levels above."""
    base = source.parent if source.is_file() else source
    found = [path for depth in range(3) for path in base.glob("*/" * depth + TARGETS)]
    if len(found) > 1:
        raise FloorjaxError(f"{source}: holds {listed(sorted(found))}; pass one of them as --source")
    return found[0] if found else base


def feature_folders(source: Path) -> dict[str, Path]:
    """EgoSpeak's own feature folders that lie beside the targets, by stream name."""
    folder = _targets_folder(source).absolute()
    beside = {name: folder.with_name(own) for name, own in FEATURE_FOLDERS.items() if folder.name == TARGETS}
    return {name: path for name, path in beside.items() if path.is_dir()}


def read_egospeak(source: Path, settings: EgoSpeak | None = None) -> Corpus:
    """Makes recordings from EgoSpeak's per-row targets."""
    settings, folder, tally = settings or EgoSpeak(), _targets_folder(source), Tally()
    if not (files := files_with_suffix(folder.glob("*"), ".npy")):
        raise FloorjaxError(f"{source}: holds neither a {TARGETS} folder nor .npy targets")
    recordings = [_recording(path, tally) for path in progress(files, "reading targets")]
    root = folder.absolute().parent if folder.name == TARGETS else folder.absolute()
    nearby = [source if source.is_file() else source / INFO, root / INFO, root.parent / INFO]
    info = Path(settings.data_info).expanduser() if settings.data_info else next(filter(Path.is_file, nearby), None)
    if settings.dataset and not info:
        raise FloorjaxError(f"{source}: has no {INFO} in which to find {settings.dataset}; pass --data_info=FILE")
    key, split = _split(info, settings.dataset, {each.name for each in recordings}) if info else ("", None)
    notes = [f"the split is from {info.name} ({key})"] if info else []
    caveats = [TARGETS_ALONE, UNKNOWN_CAUSALITY] if feature_folders(source) else [TARGETS_ALONE]
    return Corpus("egospeak", recordings, [*notes, *tally.notes()], caveats, split)


def _recording(path: Path, tally: Tally) -> Recording:
    flags, known, contradictions = read_activity(path)
    tally.add("rows in which both the wearer and others speak", path.stem, int(flags[:, 1:].all(axis=1).sum()))
    tally.add("rows with background and speech both on, read as speech", path.stem, contradictions)
    tally.add("rows with no class on or marked as ignored, left unknown", path.stem, int((~known).sum()))
    utterances = tuple(
        Utterance(person, start, end)
        for column, person in enumerate(PEOPLE, start=1)
        for start, end in (runs_of(flags[:, column]) * ROW_MS).tolist()
    )
    spans = tuple(map(tuple, (runs_of(known) * ROW_MS).tolist()))
    with error_context(path):
        return Recording(clean_name(path.stem), len(flags) * ROW_MS, PEOPLE, PEOPLE[:1], utterances, spans)


def _split(info: Path, key: str, present: set[str]) -> tuple[str, dict[str, str]]:
    """The data set that fits the recordings, and its split."""
    document = validated(dict[str, dict[str, Any]], read_json(info), info)
    if key and key not in document:
        raise FloorjaxError(f"{info}: has no data set {key!r} ({listed(document)})")
    fitting, unusable = {}, []
    for name in [key] if key else document:
        lists = document[name].get("train_session_set"), document[name].get("test_session_set")
        if any(isinstance(names, list) and present & {clean_name(str(each)) for each in names} for names in lists):
            entry = validated(_Entry, document[name], f"{info}: {name}")
            train, test = ([*map(clean_name, own)] for own in (entry["train_session_set"], entry["test_session_set"]))
            if both := sorted(set(train) & set(test)):
                unusable.append(f"{info}: {name} has {listed(both)} in both its train and its test set")
            else:
                fitting[name] = dict.fromkeys(train, "train") | dict.fromkeys(test, "test")
    if unusable and not fitting:
        raise FloorjaxError(unusable[0])
    # An entry such as EasyCom_inference lists every recording as test, to have each forecast. It is no split.
    fitting = {name: own for name, own in fitting.items() if "train" in own.values()} or fitting
    if not fitting:
        raise FloorjaxError(f"{info}: {listed([key] if key else document)} lists none of {listed(sorted(present))}")
    first, *rest = fitting.values()
    if any(other != first for other in rest):
        raise FloorjaxError(f"{info}: {listed(fitting)} split these recordings differently; choose with --dataset")
    return next(iter(fitting)), first


def _usual_split(corpus: Corpus) -> Mapping[str, str] | None:
    """EasyCom keeps its dev session, and its test sessions stay closed, when it comes as EgoSpeak's arrays."""
    easycom, names = named_split("easycom"), {recording.name for recording in corpus.recordings}
    is_easycom = corpus.own_split == named_split("easycom_fixed") if corpus.own_split else names == set(easycom)
    return easycom if is_easycom else own_split(corpus)


RECIPE = Recipe(
    read=read_egospeak,
    facts=Facts(miniroad_state="vision"),
    settings=EgoSpeak(),
    split=_usual_split,
    feature_folders=feature_folders,
)
