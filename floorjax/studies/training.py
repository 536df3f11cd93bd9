"""Trains whichever of a study's runs are missing. Several workers can do so in one folder at once."""

import math
import shutil
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from floorjax.base.locks import BusyError, exclusive
from floorjax.base.progress import note
from floorjax.base.writing import atomic_folder
from floorjax.evaluation.metrics import calibrate
from floorjax.evaluation.truth import Truth
from floorjax.protocol.settings import PROTOCOL_IDS
from floorjax.runs.config import RunConfig
from floorjax.runs.run import RESULT, Run
from floorjax.runs.train import Fold, train_run
from floorjax.store.prepared import Prepared
from floorjax.studies.config import StudyConfig, Variant
from floorjax.studies.folds import pretraining_fold
from floorjax.studies.study import pooled_forecasts, run_folder
from floorjax.studies.variants import stage_config, variant_configs

_POLL_SECONDS = 0.5
_STAGES = "pretraining"


class Fit(NamedTuple):
    folder: Path
    config: RunConfig
    fold: Fold


def train_variants(study: StudyConfig, data: Prepared, folds: Sequence[Fold], out: Path) -> list[str]:
    """Returns the variants that are finished: those asked for, and any that an earlier call trained."""
    configs, cross_fitted = variant_configs(study, data), study.folds == "cross_fit"
    numbered = list(enumerate(folds)) if cross_fitted else [(None, folds[0])]

    def fits_of(variant: Variant) -> list[Fit]:
        starts = stage_config(study, variant.start) if variant.start else None
        seeded = [(seed, index, fold) for seed in study.seeds for index, fold in numbered]
        return [
            fit for each in seeded for fit in _fits(study, data, out, variant, configs[variant.name], starts, *each)
        ]

    fits = {variant.name: fits_of(variant) for variant in study.variants}
    asked = study.only or list(fits)
    chosen = [v for v in study.variants if v.name in asked or all(_finished(fit.folder) for fit in fits[v.name])]
    _work_through([fit for variant in chosen for fit in fits[variant.name]], data, out)
    if cross_fitted and study.refit:
        _work_through(list(_refits(study, data, folds, out, chosen, configs)), data, out)
    return [variant.name for variant in chosen]


def adopt_run(source: Run, folder: Path) -> None:
    """Copies a finished run into a study, which then depends on nothing outside its folder."""
    with exclusive(folder.with_name(f".{folder.name}.copying"), folder, wait=True):
        if not folder.exists():
            with atomic_folder(folder) as scratch:
                shutil.copytree(
                    source.folder, scratch, ignore=shutil.ignore_patterns("checkpoints"), dirs_exist_ok=True
                )


def _fits(
    study: StudyConfig,
    data: Prepared,
    out: Path,
    variant: Variant,
    config: RunConfig,
    stage: RunConfig | None,
    seed: int,
    index: int | None,
    fold: Fold,
) -> Iterator[Fit]:
    """The variant's fit, after that of its pre-training, which all variants that start from it share."""
    own: dict[str, object] = {"seed": seed}
    if stage:
        start = run_folder(out, variant.start, seed, index if study.pretraining == "fold" else None, _STAGES)
        yield Fit(start, stage.changed(own), pretraining_fold(study, data, fold))
        own["start_from"] = str(start)
    yield Fit(run_folder(out, variant.name, seed, index), config.changed(own), fold)


def _refits(
    study: StudyConfig,
    data: Prepared,
    folds: Sequence[Fold],
    out: Path,
    variants: Sequence[Variant],
    configs: Mapping[str, RunConfig],
) -> Iterator[Fit]:
    """On all groups, for the median selected epoch count, with thresholds from the out-of-fold scores."""
    names = [name for fold in folds for name in fold.scored]
    truths = {timing: Truth(data, names, timing) for timing in PROTOCOL_IDS}

    def shortened(config: RunConfig, name: str, seed: int, kind: str) -> RunConfig:
        epochs = [Run(run_folder(out, name, seed, index, kind)).result.selected_epoch for index in range(len(folds))]
        return config.changed({"stop_after": math.ceil(statistics.median(epochs)), "selection": "last"})

    for variant, seed in ((variant, seed) for variant in variants for seed in study.seeds):
        stage = stage_config(study, variant.start) if variant.start else None
        if stage and study.pretraining == "fold":
            stage = shortened(stage, variant.start, seed, _STAGES)
        members = [(Run(run_folder(out, variant.name, seed, index)), fold.scored) for index, fold in enumerate(folds)]
        forecasts = pooled_forecasts(members, data)
        final = Fold(names, thresholds={timing: calibrate(truth, forecasts) for timing, truth in truths.items()})
        config = shortened(configs[variant.name], variant.name, seed, "runs")
        yield from _fits(study, data, out, variant, config, stage, seed, None, final)


def _work_through(fits: Sequence[Fit], data: Prepared, out: Path) -> None:
    """A run that another worker holds, or that waits for such a run, is tried again later."""
    pending = {fit.folder: fit for fit in fits}
    total, began = len(pending), time.monotonic()
    while pending:
        before = len(pending)
        for fit in list(pending.values()):
            if Path(fit.config.start_from) in pending:
                continue
            was_finished = _finished(fit.folder)
            try:
                train_run(fit.config, data, fit.folder, fit.fold, verbose=False)  # which also checks a finished one
            except BusyError:
                continue
            del pending[fit.folder]
            if not was_finished:
                note(
                    f"[{total - len(pending)}/{total}, {time.monotonic() - began:.0f} s] {fit.folder.relative_to(out)}"
                )
        if len(pending) == before:
            time.sleep(_POLL_SECONDS)


def _finished(folder: Path) -> bool:
    return (folder / RESULT).exists()
