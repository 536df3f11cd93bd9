"""What can be scored: a run of ours, or predictions made elsewhere, in a folder or as arrays."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file, hash_value
from floorjax.evaluation.caveats import Origin
from floorjax.evaluation.metrics import calibrate, load_forecasts
from floorjax.evaluation.operating import Thresholds
from floorjax.evaluation.truth import Truth
from floorjax.extraction.settings import DINO_WARNING
from floorjax.features.stream import StreamSpec
from floorjax.protocol.settings import Timing
from floorjax.store.layouts import open_predictions
from floorjax.store.ledger import held_out
from floorjax.store.lock import study_around, verify_lock
from floorjax.store.predictions import Forecast, Forecasts, checked_forecast
from floorjax.store.prepared import PreparedDataset

if TYPE_CHECKING:  # saved predictions are scored without importing JAX
    from floorjax.runs.run import Run


@dataclasses.dataclass(frozen=True)
class PredictionSet:
    """Forecasts for a set of recordings, with what is known of their making."""

    name: str
    source: Path | None  # None for arrays
    forecasts: dict[str, Forecast]
    thresholds: Thresholds | None
    identity: str  # tells one set from another
    origin: Origin
    seed: int | None = None
    lock: str | None = None
    headline: bool = False  # it is the headline variant of a study

    @property
    def privileged(self) -> Sequence[str]:
        """The streams made from annotations that the model read."""
        return self.origin.privileged


def run_origin(run: "Run", data: PreparedDataset, names: Sequence[str]) -> Origin:
    """What is known of the making of the run's forecasts for these recordings."""
    specs = [stream.spec for stream in run.pipeline(data).streams.values()]
    remarks = [remark for spec in specs if (remark := _stream_remark(spec))]
    trained_on, tuned_on = (data.among(names, known) for known in (run.trained_on, run.job.dev))
    if not run.knows(data):
        remarks.append(f"The run was trained on other prepared data ({run.job.corpus}).")
        remarks += _known_speakers(run, data, [name for name in names if name not in trained_on])
    return Origin([spec.name for spec in specs if spec.privileged], trained_on, tuned_on, remarks)


def _known_speakers(run: "Run", data: PreparedDataset, names: Sequence[str]) -> list[str]:
    """Finds excerpts of training recordings that go by other names."""
    if not run.result.people:
        return []
    people = {name: {*data.entries[name].identities, *data.recording(name).participants} for name in names}
    if not (met := [name for name in names if not people[name].isdisjoint(run.result.people)]):
        return []
    speakers = sorted(set(run.result.people) & set().union(*people.values()))
    return [
        f"Trained on speakers of {len(met)} of the scored recordings ({listed(speakers, 3)}), and perhaps on those "
        "recordings under other names: this may not be a held-out result."
    ]


def _stream_remark(spec: StreamSpec) -> str | None:
    if "sensors" in spec.origin:
        return "Simulated sensors: the cues are corrupted annotations, not measurements of audio or video."
    if spec.origin.get("wearer") == "known":
        return "The wearer's own speech is known from the annotations; only the others' is heard."
    return DINO_WARNING if spec.origin.get("backbone") == "tracks" else None


def check_test_gate(run: "Run", data: PreparedDataset, names: Sequence[str]) -> str | None:
    """If `names` touch the test split, the run must be frozen and must not know them. Returns its lock's digest."""
    lock = verify_lock(run.folder, run.locked_parts) if held_out(data, names) else None
    run.check_unseen(data, held_out(data, names))
    return lock


def run_name(folder: Path) -> str:
    """The folder's name or, for a run of a study, its variant's."""
    return folder.resolve().parent.name if study_around(folder) else folder.resolve().name


def run_predictions(
    run: "Run",
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    made: Mapping[str, Forecast] | None = None,
) -> PredictionSet:
    """A run's forecasts for these recordings, unless it has `made` them already."""
    lock = check_test_gate(run, data, names)
    return PredictionSet(
        name=run_name(run.folder),
        source=run.folder,
        forecasts=run.forecasts(data, names) if made is None else load_forecasts(data, names, lambda x, _: made[x]),
        thresholds=run.result.thresholds.get(timing),
        identity=hash_file(run.locked_parts[0]),
        origin=run_origin(run, data, names),
        seed=run.config.seed,
        lock=lock,
    )


def saved_predictions(
    folder: Path,
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    layout: str,
    calibration: Sequence[str] | None,
) -> PredictionSet:
    """Predictions from a folder. With no `calibration`, thresholds are fitted on dev if the folder covers it."""
    read, saved = open_predictions(folder, layout), {path.stem for path in folder.rglob("*.npy")}
    identity = f"{folder.resolve()} ({layout})"
    predictions = _made_elsewhere(read, saved, identity, data, names, timing, calibration)
    return dataclasses.replace(predictions, name=folder.resolve().name, source=folder)


def array_predictions(
    arrays: Mapping[str, Any],
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    calibration: Sequence[str] | None,
) -> PredictionSet:
    """The same from each view's (rows, 10, 3) probabilities, or its Forecast."""
    views = [view for entry in data.entries.values() for view in entry.views]
    if unknown := sorted(map(str, arrays.keys() - set(views))):
        raise FloorjaxError(f"predictions: {listed(unknown)} is not a view of {data.folder}, as {listed(views, 2)} are")

    def read(view: str, rows: int) -> Forecast:
        if view not in arrays:
            raise FloorjaxError(f"predictions: the view {view} is missing")
        return checked_forecast(f"predictions[{view!r}]", arrays[view], rows)

    predictions = _made_elsewhere(read, set(arrays), "arrays", data, names, timing, calibration)
    parts = (x for own in predictions.forecasts.values() for x in (own.dense, own.valid, *own.incidence.values()))
    digests = [hashlib.sha256(part.tobytes()).hexdigest() for part in parts if part is not None]
    return dataclasses.replace(predictions, identity=f"{predictions.identity}, {hash_value(digests)}")


def _made_elsewhere(
    read: Forecasts,
    views: Set[str],
    identity: str,
    data: PreparedDataset,
    names: Sequence[str],
    timing: Timing,
    calibration: Sequence[str] | None,
) -> PredictionSet:
    forecasts, dev = load_forecasts(data, names, read), data.names("dev")
    covers_dev = all(view in views for name in dev for view in data.entries[name].views)
    tuned_on = data.select(calibration) if calibration else dev if covers_dev else []
    thresholds = calibrate(Truth(data, tuned_on, timing), load_forecasts(data, tuned_on, read)) if tuned_on else None
    remark = "Saved predictions: floorjax cannot check what they read, or whether their inputs were causal."
    return PredictionSet(
        name="predictions",
        source=None,
        forecasts=forecasts,
        thresholds=thresholds,
        identity=f"{identity}, calibrated on {listed(tuned_on)}",
        origin=Origin(tuned_on=sorted({*tuned_on} & {*names}), remarks=[remark]),
    )
