"""PriMock57: two-person consultations, with one Praat TextGrid a speaker."""

import collections
from pathlib import Path

from praatio.utilities import errors, textgrid_io

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.reading import read_text
from floorjax.corpora.corpus import Corpus, files_with_suffix
from floorjax.timeline.clock import to_ms
from floorjax.timeline.recording import Recording, Utterance

SPEAKERS = ("doctor", "patient")


def read_primock(folder: Path) -> Corpus:
    """Reads <consultation>_doctor.TextGrid and <consultation>_patient.TextGrid at any depth."""
    files: dict[str, dict[str, Path]] = collections.defaultdict(dict)
    for path in files_with_suffix(folder.rglob("*"), ".textgrid"):
        name, _, speaker = path.stem.rpartition("_")
        files[name][speaker.lower()] = path
    if not files:
        raise FloorjaxError(f"{folder}: holds no .TextGrid file")
    return Corpus("primock57", [_recording(name, paths) for name, paths in files.items()])


def _recording(name: str, paths: dict[str, Path]) -> Recording:
    if paths.keys() != set(SPEAKERS):
        raise FloorjaxError(f"{next(iter(paths.values()))}: each consultation needs a _doctor and a _patient file")
    utterances, ends = [], []
    for speaker, path in paths.items():
        text = read_text(path)
        with error_context(f"{path}: not a TextGrid of one tier", errors.PraatioException, ValueError, LookupError):
            grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=False)
            (tier,) = grid["tiers"]
            turns = ((to_ms(float(start)), to_ms(float(end)), words) for start, end, words in tier["entries"])
            utterances += [Utterance(speaker, start, end, words) for start, end, words in turns if end > start]
            ends.append(to_ms(float(grid["xmax"])))
    return Recording(name, min(ends), SPEAKERS, SPEAKERS, tuple(utterances), ((0, min(ends)),))
