"""Trains one floor model, selects its epoch and fits its thresholds."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_folder
from floorjax.base.locks import JOB_FILE, BusyError, lock_output_dir
from floorjax.base.progress import note
from floorjax.base.writing import write_stored
from floorjax.evaluation.dense import dense_metrics
from floorjax.evaluation.event_scores import event_scores, ranking_metrics
from floorjax.evaluation.metrics import calibrate
from floorjax.evaluation.operating import Thresholds
from floorjax.evaluation.threshold_transfer import thresholds_at
from floorjax.evaluation.truth import Truth
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.input_pipeline.windows import span_windows
from floorjax.models.checks import check_model
from floorjax.models.floor import training_precision
from floorjax.models.objective import Constants, Params, count_params, initial_params
from floorjax.protocol.events import FAMILIES
from floorjax.protocol.settings import PROTOCOL_IDS, Timing
from floorjax.protocol.targets import CLASSES
from floorjax.runs import run as files
from floorjax.runs.config import RunConfig
from floorjax.runs.plugins import plugins_of
from floorjax.runs.predict import TrainedModel, forecast
from floorjax.runs.run import Job, Result, Run
from floorjax.runs.start import Start, started_from
from floorjax.runs.task import check_losses, floor_task
from floorjax.store.ledger import held_out
from floorjax.store.predictions import Forecast, write_forecasts
from floorjax.store.prepared import PreparedDataset
from floorjax.training.devices import announce_devices, versions
from floorjax.training.hosts import from_leader, is_leader
from floorjax.training.loop import SCORE, FitResult, Training, fit_together, step_key
from floorjax.training.model_files import MODEL, save_model


class Fold(NamedTuple):
    """The recordings that one run trains on, selects on and forecasts."""

    train: Sequence[str]
    dev: Sequence[str] = ()
    scored: Sequence[str] = ()  # also predicted at the end, with no say in anything
    threshold_ranks: Mapping[Timing, Thresholds] | None = None  # for a refit; see evaluation/threshold_transfer.py


class Fit(NamedTuple):
    """One run that is to be trained."""

    folder: Path
    config: RunConfig
    fold: Fold


class _Claim(NamedTuple):
    """A fit that has passed its checks, and whose folder is locked."""

    fit: Fit
    pipeline: InputPipeline
    start: Run | None


def default_fold(config: RunConfig, data: PreparedDataset) -> Fold:
    """The dataset's own split, as the config's selection uses it."""
    if config.selection == "fixed-budget":
        return Fold(data.select(["train", "dev"]))
    if not data.names("dev"):
        raise FloorjaxError(f"{data.folder}: has no dev recordings to select on; pass --selection=fixed-budget")
    return Fold(data.select(["train"]), data.names("dev"))


def train_run(
    config: RunConfig, data: PreparedDataset, out: Path, fold: Fold | None = None, verbose: bool = True
) -> Run:
    """Trains a model into `out`. Run again, it resumes; a finished run is left as it is."""
    with _claimed(Fit(out, config, fold or default_fold(config, data)), data) as claim:
        if not from_leader((out / files.RESULT).exists()):
            _train([claim], verbose)
    from_leader(True)  # the others wait for the result
    return Run(out)


def train_together(fits: Sequence[Fit], data: PreparedDataset) -> dict[Path, bool]:
    """As `train_run` for each, but alike runs share their steps. Those that another process holds are left out.

    Returns whether each of the others had to be trained, by folder.
    """
    with contextlib.ExitStack() as stack:
        claims = []
        for fit in fits:
            with contextlib.suppress(BusyError):
                claims.append(stack.enter_context(_claimed(fit, data)))
        missing = {claim.fit.folder: not (claim.fit.folder / files.RESULT).exists() for claim in claims}
        _train([claim for claim in claims if missing[claim.fit.folder]], verbose=False)
    return missing


@contextlib.contextmanager
def _claimed(fit: Fit, data: PreparedDataset) -> Iterator[_Claim]:
    out, config, fold = fit
    pipeline = InputPipeline(data, config.model.inputs, config.sensors, config.seed)
    start = Run(Path(config.start_from)) if config.start_from else None
    _check_tracks(config, pipeline)
    inherited = (*start.trained_on, *start.job.dev) if start else ()
    if leaked := held_out(data, data.among(data.entries, (*fold.train, *fold.dev, *fold.scored, *inherited))):
        raise FloorjaxError(f"{data.folder}: {listed(leaked)} belong to the test split, so no run may learn from them")
    if start and (leaked := data.among(fold.dev, start.trained_on)):
        raise FloorjaxError(f"{start.folder}: was trained on {listed(leaked)}, which this run would select on")
    job = Job(
        # The starting run is known by its hash, so folders can be moved.
        config=config.model_copy(update={"start_from": Path(config.start_from).name}),
        corpus=data.manifest.corpus,
        data_fingerprint=data.fingerprint,
        protocol=data.protocol,
        streams={role: stream.spec for role, stream in pipeline.streams.items()},
        stream_digests={role: stream.digest for role, stream in pipeline.streams.items()},
        train=tuple(fold.train),
        dev=tuple(fold.dev),
        scored=tuple(fold.scored),
        start_hash=hash_folder(start.folder / MODEL) if start else None,
        inherited=tuple(name for name in inherited if name not in fold.dev),
        plugins=plugins_of(config),
    )
    announce_devices()
    if not (out / JOB_FILE).exists():  # whatever is refused must leave the folder free
        check_model(config.model, pipeline.shapes, config.batching.rows)
        check_losses(config, pipeline)
        check_dev(config, data, fold.dev)
        if start:
            _starting_point(config, pipeline, fold, start)
    locked = lock_output_dir(out, job.plain(), schema=Job, may_change=["plugins.*.file"])
    with locked if is_leader() else contextlib.nullcontext():
        yield _Claim(fit, pipeline, start)


def _train(claims: Sequence[_Claim], verbose: bool) -> None:
    alike = collections.defaultdict(list)
    for claim in claims:
        training, begun = _training(claim, verbose)
        config, digests = claim.fit.config, tuple(stream.digest for stream in claim.pipeline.streams.values())
        alike[step_key(training), digests, config.batching.batch_size, config.batching.rows].append(
            (claim, begun, training)
        )
    for group in alike.values():
        results = fit_together([training for *_, training in group])
        for (claim, begun, training), fitted in zip(group, results, strict=True) if is_leader() else ():
            _finish(claim, begun, _trained(claim.fit.config, training.task.constants, fitted.params), fitted)


def _training(claim: _Claim, verbose: bool) -> tuple[Training, Start]:
    (out, config, fold), pipeline, start = claim
    data, spans = pipeline.data, span_windows(pipeline.data, fold.train)
    if not len(spans):
        raise FloorjaxError(f"{data.folder}: the training recordings have no valid row")
    begun = _starting_point(config, pipeline, fold, start)
    if start and verbose:
        note(f"starting from {config.start_from}, with these layers {begun.describe()}")
    frozen, params = begun.kept_and_others() if config.freeze_start else ({}, begun.params)
    constants = Constants(begun.norm_stats, frozen)

    def validate(learnt: Params) -> dict[str, float]:
        forecasts = dict(forecast(_trained(config, constants, learnt), pipeline, fold.dev))
        return _dev_metrics(config, _truth(data, tuple(fold.dev), "pre"), forecasts)

    task = floor_task(config, params, constants, pipeline.columns, pipeline.labels, spans)
    if config.selection == "dev" and fold.dev:
        task = dataclasses.replace(task, validate=validate)
    return Training(task, config.optimiser, config.seed, out, config.checkpoint_seconds, verbose), begun


def _trained(config: RunConfig, constants: Constants, learnt: Params) -> TrainedModel:
    return TrainedModel(config.model, constants.joined(learnt), constants.norm_stats)


def _finish(claim: _Claim, begun: Start, model: TrainedModel, fitted: FitResult) -> None:
    """Writes the model, its forecasts and, last, the result."""
    (out, config, fold), pipeline, start = claim
    data, thresholds = pipeline.data, {}
    save_model(out, model.params, model.norm_stats)
    if fold.threshold_ranks:
        forecasts = dict(forecast(model, pipeline, fold.train))
        for timing, ranks in fold.threshold_ranks.items():
            thresholds[timing] = thresholds_at(ranks, _truth(data, tuple(fold.train), timing), forecasts)
    if fold.scored:
        write_forecasts(out / files.PREDICTIONS, forecast(model, pipeline, fold.scored))
    if fold.dev:
        forecasts = dict(forecast(model, pipeline, fold.dev))
        write_forecasts(out / files.PREDICTIONS, forecasts.items())
        thresholds = {timing: calibrate(_truth(data, tuple(fold.dev), timing), forecasts) for timing in PROTOCOL_IDS}
    people = (person for name in fold.train for person in data.entries[name].identities)
    result = Result(
        selected_epoch=fitted.epoch,
        parameters=count_params(model.params),
        trainable_parameters=count_params(fitted.params),
        thresholds=thresholds,
        versions=versions(),
        start_layers=begun.layers,
        people=tuple(sorted({*people, *(start.result.people if start else ())})),
        peak_device_bytes=fitted.peak_bytes,
        precision=training_precision(config.model),
        devices=tuple(device.device_kind for device in jax.devices()),
    )
    write_stored(out / files.RESULT, files.FORMAT, result.plain())


def check_dev(config: RunConfig, data: PreparedDataset, dev: Sequence[str]) -> None:
    """Refuses dev recordings on which no model could have a score, so that nothing could be selected or fitted."""
    if not dev:
        return
    truth = _truth(data, tuple(dev), "pre")
    targets = np.concatenate([np.zeros((0, len(CLASSES))), *(view.targets[view.valid[:, 0]] for view in truth.views)])
    classes = [f"{name} rows" for name, column in zip(CLASSES, targets.T, strict=True) if not column.any()]
    changes = [f"{family}s" for family in FAMILIES if not truth.events[family]["changed"].any()]
    no_dense_score = classes or config.model.readout == "event"
    if no_dense_score and (len(changes) == len(FAMILIES) or config.model.readout == "dense"):
        raise FloorjaxError(
            f"{data.folder}: dev ({listed(dev)}) has no {' and no '.join([*classes, *changes])}, so no epoch or "
            "threshold can be chosen on it; prepare another split, or pass --selection=fixed-budget"
        )


def _check_tracks(config: RunConfig, pipeline: InputPipeline) -> None:
    if not (tracks := pipeline.streams.get("tracks")):
        return
    if config.model.track_features > tracks.spec.shape[1]:
        raise FloorjaxError(f"{pipeline.data.folder}: {tracks.spec.name} has fewer features than model.track_features")
    if config.loss.speaker or config.loss.addressee:
        pipeline.require_known_people("loss.speaker and loss.addressee")


def _starting_point(config: RunConfig, pipeline: InputPipeline, fold: Fold, start: Run | None) -> Start:
    params, norm_stats = initial_params(config.model, pipeline.shapes, config.seed), pipeline.norm_stats(fold.train)
    if start is None:
        if config.freeze_start:
            raise FloorjaxError("config: freeze_start needs a run to start from (start_from)")
        return Start(params, norm_stats, {})
    begun = started_from(start, config.model, pipeline, params, norm_stats)
    if config.freeze_start and not begun.kept_and_others()[1]:
        raise FloorjaxError(f"{start.folder}: has every layer of this model, so freeze_start leaves nothing to train")
    return begun


def _dev_metrics(config: RunConfig, truth: Truth, forecasts: Mapping[str, Forecast]) -> dict[str, float]:
    """The score that selects the epoch is the mean of each head's own defined metrics."""
    metrics = {"mean_map": dense_metrics(truth.views, forecasts)["mean_map"]}
    for family in FAMILIES:
        metrics[f"{family}_mean_ap"] = ranking_metrics(event_scores(truth, forecasts, family))["mean_ap"]
    own = [metrics["mean_map"]] if config.model.readout == "dense" else list(metrics.values())
    defined = [value for value in own if not np.isnan(value)]
    return {**metrics, SCORE: float(np.mean(defined)) if defined else np.nan}


@functools.lru_cache(maxsize=4)
def _truth(data: PreparedDataset, names: tuple[str, ...], timing: Timing) -> Truth:
    """Every epoch, and every run of a study, is validated against the same events."""
    return Truth(data, names, timing)
