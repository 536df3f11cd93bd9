"""PriMock57: two-person consultations, with one Praat TextGrid a speaker."""

import dataclasses
from pathlib import Path

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.speaker_tiers import TierSettings
from floorjax.corpora.textgrid import read_textgrid

SPEAKERS = ("doctor", "patient")


def read_primock(folder: Path) -> Corpus:
    """Reads <consultation>_doctor.TextGrid and <consultation>_patient.TextGrid at any depth."""
    corpus = read_textgrid(folder, TierSettings(file_pattern="{recording}_{speaker}", speakers=("all",)))
    if lacking := [each.name for each in corpus.recordings if each.participants != SPEAKERS]:
        raise FloorjaxError(f"{folder}: {lacking[0]}: each consultation needs a _doctor and a _patient file")
    return Corpus("primock57", [dataclasses.replace(each, media=()) for each in corpus.recordings])
