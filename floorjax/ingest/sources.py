"""From a corpus's name and the user's options to a prepared dataset."""

from collections.abc import Mapping
from pathlib import Path

from floorjax.base.download import cached_download
from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import note
from floorjax.base.settings import Settings
from floorjax.corpora import ami
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.easycom import EasyCom, read_easycom
from floorjax.corpora.ego4d import read_ego4d
from floorjax.corpora.egospeak import EgoSpeak, feature_folders, read_egospeak
from floorjax.corpora.rttm import read_rttm
from floorjax.corpora.simulator import MAX_PEOPLE, Simulation, simulate
from floorjax.features.imported import Declaration
from floorjax.features.simulated import simulated_streams
from floorjax.ingest.imports import import_features
from floorjax.ingest.prepare import prepare
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import named_split, read_split, with_dev
from floorjax.store.prepared import PreparedDataset


class Rttm(Settings):
    uem: str = ""
    wearer: str = ""


class PrepareOptions(Settings):
    split: str = ""  # a named split or a file; by default the corpus's own
    protocol: Protocol = Protocol()
    simulation: Simulation = Simulation()
    easycom: EasyCom = EasyCom()
    egospeak: EgoSpeak = EgoSpeak()
    rttm: Rttm = Rttm()


def prepare_source(corpus: str, source: Path | None, out: Path, options: PrepareOptions) -> PreparedDataset:
    for field, owner in {
        "simulation": "simulated",
        "easycom": "easycom",
        "egospeak": "egospeak",
        "rttm": "rttm",
    }.items():
        if corpus != owner and getattr(options, field) != getattr(PrepareOptions(), field):
            raise FloorjaxError(f"settings of --corpus={owner} do not apply to --corpus={corpus}")
    split = read_split(options.split) if options.split else None
    if corpus == "simulated":
        if source:
            raise FloorjaxError("the simulator takes --world and --seed, not a --source")
        return prepare_simulated(options.simulation, out, options.protocol, split)
    if corpus == "ami":
        source = source or cached_download(ami.URL, ami.SHA256)
    if source is None:
        raise FloorjaxError(f"--corpus={corpus} needs a --source")
    if not source.exists():
        raise FloorjaxError(f"{source}: no such file or folder")
    read = _read(corpus, source, options)
    if not read.recordings:
        raise FloorjaxError(f"{source}: holds no usable recording" + "".join(f"; {line}" for line in read.notes))
    data = prepare(read, out, split or _usual_split(read), options.protocol)
    for name, folder in (feature_folders(source) if corpus == "egospeak" else {}).items():
        declared = Declaration(name=name, privileged=False, context_ms=0, origin=folder.name)
        note(import_features(data, folder, declared).title)
    return data


def _read(corpus: str, source: Path, options: PrepareOptions) -> Corpus:
    uem = Path(options.rttm.uem).expanduser() if options.rttm.uem else None
    readers = {
        "ami": lambda: ami.read_ami(source),
        "easycom": lambda: read_easycom(source, options.easycom),
        "ego4d": lambda: read_ego4d(source),
        "egospeak": lambda: read_egospeak(source, options.egospeak),
        "rttm": lambda: read_rttm(source, uem, options.rttm.wearer or None),
    }
    return readers[corpus]()


def _usual_split(corpus: Corpus) -> Mapping[str, str] | None:
    if corpus.name in ("ami", "easycom"):
        return named_split(corpus.name)
    groups = {recording.name: recording.group for recording in corpus.recordings}
    easycom = named_split("easycom")
    # EasyCom keeps its dev session, and its test sessions stay closed, when it comes as EgoSpeak's arrays.
    if corpus.name == "egospeak" and (corpus.own_split == named_split("easycom_fixed")):
        return easycom
    if corpus.name == "egospeak" and not corpus.own_split and set(groups) == set(easycom):
        return easycom
    return with_dev(corpus.own_split, groups) if corpus.own_split else None


def prepare_simulated(
    settings: Simulation, out: Path, protocol: Protocol, split: Mapping[str, str] | None = None
) -> PreparedDataset:
    corpus = simulate(settings)
    shapes = {
        "state": (settings.layers, settings.state_width),
        "audio": (settings.audio_tokens, settings.audio_width),
        "vision": (settings.vision_width,),
        "tracks": (MAX_PEOPLE - 1, settings.track_width),
    }
    streams = simulated_streams(corpus.recordings, shapes, settings.world, settings.seed)
    return prepare(corpus, out, split, protocol, streams)
