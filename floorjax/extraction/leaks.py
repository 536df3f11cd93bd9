"""The leak check: change the media from a cutoff on, and require the same features up to it."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import progress
from floorjax.extraction.clips import Clip, Scene, generated_scene, recorded_scene
from floorjax.extraction.extractor import Extractor, empty_window, encode_rows, kinds_needed, stacked
from floorjax.extraction.settings import FaceCueSettings
from floorjax.extraction.windows import span_windows
from floorjax.features.cues import detected_names
from floorjax.timeline.clock import ROW_MS

ROWS = 30
CUTS = (7, 16, 23)  # in rows; off the whole seconds, where an encoder that works in blocks has its edges

# From a clip's files to an array with one row per 200 ms, or to several by name.
Features = Callable[[Clip], Mapping[str, npt.ArrayLike] | npt.ArrayLike]


def check_leaks(
    extract: Features, media: Path | None = None, tolerance: float = 0.0, rows: int = ROWS, cuts: Sequence[int] = CUTS
) -> list[str]:
    """Checks that no feature depends on media after its cutoff, and returns the names of those that passed.

    Raises FloorjaxError for a leak, or if a feature never changes with the media.

    It uses the first `rows` of `media`, or of a generated clip. What follows each cut is by turns loud and bright, or
    silent and black, so that normalising by a whole clip's peak, floor or mean is found too.
    """
    scene = recorded_scene(media, rows) if media else generated_scene(rows)
    other = generated_scene(rows, seed=1)
    loud = Scene(np.random.default_rng(0).uniform(-1, 1, scene.sound.shape), other.images | 128, other.boxes)
    empty = Scene(0 * scene.sound, 0 * scene.images, np.nan * scene.boxes)
    original, responded = _features(extract, scene), set()
    for index, cut in enumerate(progress(cuts, "leak check")):
        altered = _features(extract, scene.until(cut, empty if index % 2 else loud))
        for name, values in original.items():
            changed = _changed_rows(name, values, altered.get(name), tolerance)
            if len(changed) and changed[0] < cut:
                if len(_changed_rows(name, values, _features(extract, scene).get(name), tolerance)):
                    raise FloorjaxError(
                        f"{name} differs between two runs on the same media; fix that, or set a tolerance"
                    )
                raise FloorjaxError(
                    f"{name} looks ahead: row {changed[0]}, whose cutoff is {(changed[0] + 1) * ROW_MS} ms, changed "
                    f"when the media did from {cut * ROW_MS} ms on"
                )
            if len(changed):
                responded.add(name)
    if unresponsive := [name for name in original if name not in responded]:
        raise FloorjaxError(
            f"{unresponsive[0]} never changed with the media, so the check shows nothing; try it on real media"
        )
    return list(original)


def built_in(extractors: Sequence[Extractor], batch_size: int = 8, detect_faces: bool = False) -> Features:
    """Wraps extractors for `check_leaks`, with all of the decoding and batching that extraction has.

    With `detect_faces`, the face cues get no boxes, so that their detector and tracker are checked too.
    """
    slots = [each.settings.max_faces for each in extractors if isinstance(each.settings, FaceCueSettings)]
    detected = detected_names(max(slots)) if slots and detect_faces else ()

    def extract(clip: Clip) -> dict[str, np.ndarray]:
        media = clip.media()._replace(faces=None) if detected else clip.media()
        bins = list(media.bins(kinds_needed(extractors)))
        windows = span_windows(bins, [range(len(bins))], empty_window(extractors, 0))
        rows, people = list(encode_rows(extractors, windows, batch_size)), detected or sorted(bins[0].faces or ())
        specs = (each.spec(output, output, 0, len(people) or 1) for each in extractors for output in each.outputs)
        return {spec.name: stacked(spec, [row[spec.name] for row in rows], people)[0] for spec in specs}

    return extract


def _features(extract: Features, scene: Scene) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        made = extract(scene.write(Path(folder)))
        named = made if isinstance(made, Mapping) else {"the output": made}
        features = {name: np.array(values, np.float64) for name, values in named.items()}
    rows = len(scene.sound)
    if not features:
        raise FloorjaxError("the extractor gave no features")
    for name, values in features.items():
        if values.shape[:1] != (rows,):
            raise FloorjaxError(f"{name} has the shape {values.shape}, but the clip has {rows} rows of {ROW_MS} ms")
    return features


def _changed_rows(name: str, before: np.ndarray, after: np.ndarray | None, tolerance: float) -> np.ndarray:
    if after is None or after.shape != before.shape:
        raise FloorjaxError(f"{name} changes its shape with the media; give it a fixed one, padding where needed")
    same = np.isclose(before, after, rtol=0, atol=tolerance, equal_nan=True)
    return np.flatnonzero(~same.reshape(len(same), -1).all(axis=1))
