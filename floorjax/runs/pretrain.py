"""Makes the bundled model: first its speech model, on three corpora's timing, then its person set, on AMI's gaze."""

import dataclasses
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import PositiveInt

from floorjax.base.locks import exclusive
from floorjax.base.settings import Settings
from floorjax.base.writing import atomic_folder
from floorjax.corpora.ami import read_ami
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.primock import read_primock
from floorjax.corpora.rttm import read_rttm
from floorjax.ingest.prepare import prepare
from floorjax.protocol.splits import default_split, named_split
from floorjax.runs.config import RunConfig
from floorjax.runs.run import PRETRAINED, Run
from floorjax.runs.train import Fold, train_run
from floorjax.store.lock import write_lock
from floorjax.timeline.recording import Recording

CORPUS = "AMI, PriMock57 and VoxConverse"
_MAIN_SPEAKERS = 4
_REST = "rest"


class Pretraining(Settings):
    """The two stages. The second starts from the first."""

    speech: RunConfig
    faces: RunConfig
    primock_repeats: PositiveInt = 1  # how often an epoch goes through its consultations


def read_sources(ami: Path, primock: Path, voxconverse: Path) -> tuple[dict[str, list[Recording]], Mapping[str, str]]:
    """Each corpus's recordings, and their split. AMI's test meetings are not read; a fifth of the others is dev."""
    split = {name: its for name, its in named_split("ami").items() if its != "test"}
    corpora = {
        "ami": list(read_ami(ami, list(split)).recordings),
        "primock57": list(read_primock(primock).recordings),
        "voxconverse": [_main_speakers(recording) for recording in read_rttm(voxconverse).recordings],
    }
    for name in ("primock57", "voxconverse"):
        split |= default_split({recording.name: recording.group for recording in corpora[name]})
    return corpora, split


def pretrain(config: Pretraining, ami: Path, primock: Path, voxconverse: Path, out: Path) -> Run:
    """Returns the frozen model, in `out`/pretrained. Run again, it resumes."""
    corpora, split = read_sources(ami, primock, voxconverse)
    data = prepare(Corpus(CORPUS, [each for own in corpora.values() for each in own]), out / "data", split)
    train, dev = data.names("train"), data.names("dev")
    again = [each.name for each in corpora["primock57"] if each.name in train] * (config.primock_repeats - 1)
    speech = train_run(config.speech, data, out / "speech", Fold([*train, *again]))
    with_gaze = [name for name in train if data.entries[name].has_gaze]
    faces = config.faces.changed({"start_from": str(speech.folder)})
    return _exported(train_run(faces, data, out / "faces", Fold(with_gaze, dev)), out / PRETRAINED)


def _main_speakers(recording: Recording) -> Recording:
    """Those who talk most are the wearers, and the rest become one person, so that panels do not dominate."""
    talk_ms = {person: int((speech[:, 1] - speech[:, 0]).sum()) for person, speech in recording.speech.items()}
    main = tuple(sorted(sorted(talk_ms, key=lambda person: -talk_ms[person])[:_MAIN_SPEAKERS]))
    utterances = tuple(each if each.speaker in main else each._replace(speaker=_REST) for each in recording.utterances)
    people = tuple({each.speaker for each in utterances})
    return dataclasses.replace(recording, participants=people, wearers=main, utterances=utterances)


def _exported(run: Run, folder: Path) -> Run:
    """A frozen copy without checkpoints, curves and predictions."""
    with exclusive(folder.with_name(f".{folder.name}.writing"), folder):
        if not folder.exists():
            with atomic_folder(folder) as scratch:
                for part in run.locked_parts:
                    (shutil.copytree if part.is_dir() else shutil.copy)(part, scratch / part.name)
                for marker in scratch.rglob("commit_success.txt"):  # Orbax puts this machine's path in it
                    marker.write_bytes(b"")
                write_lock(scratch, Run(scratch).locked_parts)
    return Run(folder)
