"""Forecasts one media file into a folder.

forecast.csv     a row for every 200 ms
people.csv       with face cues: a row for each person in view at each of them
forecast.mp4     with video: the video, its cues and the forecasts. Otherwise sound.flac
forecast.html    the page that plays either
"""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from floorjax.base.errors import FloorjaxError
from floorjax.base.hashing import hash_file, hash_value
from floorjax.base.locks import JOB_FILE, lock_output_dir
from floorjax.base.progress import note, progress
from floorjax.base.writing import csv_file
from floorjax.extraction.decoding import KINDS, VIDEO, Media, duration_rows, whole_file
from floorjax.playback import tables
from floorjax.playback.encoding import write_sound, write_video
from floorjax.playback.page import write_page
from floorjax.playback.timeline import Timeline
from floorjax.runs.run import BUNDLED, Run
from floorjax.streaming.live import LiveForecaster
from floorjax.streaming.sources import media_decisions

_BUNDLED_NOTE = "The bundled model learnt from the timing of English conversations, and has seen no head-worn video."


def forecast_file(
    run: Run, live: LiveForecaster, path: Path, media: Media, assumption: str, out: Path, faces: Path | None = None
) -> Path:
    """Runs the model over one file, writes the tables, player media and page into `out`, and returns the page.

    `media` is what the model reads of `path`, and `assumption` says who the wearer is.
    """
    read = {file.kind: file for file in (*whole_file(path), *media.files)}
    digest = functools.cache(hash_file)
    job = {
        "kind": "a forecast",
        "run": hash_value([hash_file(part) for part in run.locked_parts[:2]]),
        "media": {kind: digest(Path(file.path)) for kind, file in read.items()},
        "faces": faces and digest(faces),
        "wearer": assumption,
        "wearer_speech": None if media.wearer.speech is None else hash_value(media.wearer.speech.tolist()),
        "thresholds": live.forecaster.thresholds,
    }
    model = _BUNDLED_NOTE if run.folder == BUNDLED else f"The model is {run.folder.resolve().name}."
    notes = [assumption, model, *(f"The model is {label}." for label in live.forecaster.labels if label == "simulated")]
    timeline = Timeline(path.name, list(filter(None, notes)), live.forecaster.thresholds)
    with _lock_output_dir_until_written(out, job):
        written = _write_tables(live, path, media, timeline, out)
        for warning in _warnings(live, timeline):
            timeline.notes.append(warning)
            note(f"{path}: {warning}")
        whole = media._replace(files=[read[kind] for kind in KINDS if kind in read])
        if VIDEO in read:
            write_video(played := out / "forecast.mp4", whole, timeline)
        else:
            write_sound(played := out / "sound.flac", whole, len(timeline.moments))
        write_page(out / "forecast.html", timeline, played, written)
    return out / "forecast.html"


@contextlib.contextmanager
def _lock_output_dir_until_written(out: Path, job: Mapping[str, Any]) -> Iterator[None]:
    """Media that turns out to be unfit leaves the folder free for another try."""
    with lock_output_dir(out, job):
        try:
            yield
        finally:
            if not (out / "forecast.csv").exists():
                (out / JOB_FILE).unlink()


def _write_tables(live: LiveForecaster, path: Path, media: Media, timeline: Timeline, out: Path) -> list[Path]:
    """Runs the model, and fills the timeline too."""
    written = [out / "forecast.csv", *([out / "people.csv"] if live.has_face_cues else [])]
    source, labels = media.wearer.mode if live.has_speech_cues else "", " ".join(live.labels)
    decisions = media_decisions(live, media.bins(live.kinds, live.channel), path)
    with contextlib.ExitStack() as stack:
        columns = tables.FORECAST_COLUMNS, tables.PEOPLE_COLUMNS
        forecasts, *people = (stack.enter_context(csv_file(*pair)) for pair in zip(written, columns, strict=False))
        for decision in progress(decisions, "forecasting, rows", duration_rows(path)):
            timeline.add(decision)
            forecasts([tables.forecast_row(decision, source, labels)])
            for write in people:
                write(tables.people_rows(decision))
        if not any(moment.scores for moment in timeline.moments):
            raise FloorjaxError(f"{path}: holds no whole row of 200 ms with all that the model needs")
    return written


def _warnings(live: LiveForecaster, timeline: Timeline) -> list[str]:
    """What was never sensed, or contradicts the assumed wearer. The forecasts then mean little."""
    moments, warnings = timeline.moments, []
    if masked := sum(moment.scores is None for moment in moments[:-1]):
        warnings.append(f"{masked:,} of {len(moments):,} rows lacked an input, and have no forecast.")
    wearer, others = (any((getattr(moment, side) or 0) >= 0.5 for moment in moments) for side in ("wearer", "others"))
    if live.has_speech_cues and not (wearer or others):
        warnings.append("No speech was heard.")
    elif live.has_speech_cues and not (wearer and others):
        warnings.append(f"{'Nobody but the wearer was' if wearer else 'The wearer was never'} heard.")
    if live.has_face_cues and not any(moment.people for moment in moments):
        warnings.append("No face was found.")
    own = [moment for moment in moments if (moment.wearer or 0) >= 0.5]
    if sum(any(person.speaking >= 0.5 for person in moment.people.values()) for moment in own) > len(own) / 2:
        warnings.append("The wearer's voice mostly comes with a moving mouth in view, so it is probably that person's.")
    return warnings
