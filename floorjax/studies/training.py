"""Trains whichever of a study's runs are missing. Several workers can do so in one folder at once."""

import itertools
import math
import shutil
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from floorjax.base.locks import exclusive
from floorjax.base.threads import thread_pool, usable_cores
from floorjax.base.writing import atomic_folder
from floorjax.evaluation.operating import Thresholds
from floorjax.evaluation.threshold_transfer import fold_scores, threshold_ranks
from floorjax.evaluation.truth import Truth
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.checks import check_model
from floorjax.protocol.settings import PROTOCOL_IDS, Timing
from floorjax.runs.config import RunConfig
from floorjax.runs.run import Run
from floorjax.runs.task import check_losses
from floorjax.runs.train import Fit, Fold, check_dev
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.config import StudyConfig, Variant
from floorjax.studies.folds import pretraining_fold
from floorjax.studies.schedule import MAX_THREADS, is_finished, work_through
from floorjax.studies.study import Study, run_folder
from floorjax.studies.variants import stage_config, variant_configs

_STAGES = "pretraining"


class Plan:
    """A study's fits. Making it checks them and writes nothing, so a mistake in a flag leaves the folder free."""

    def __init__(self, config: StudyConfig, data: PreparedDataset, folds: Sequence[Fold], out: Path) -> None:
        self.config, self.data, self.folds, self.out = config, data, folds, out
        self._configs = variant_configs(config, data)
        self._stages = {stage.name: stage_config(config, stage.name) for stage in config.stages}
        numbered = list(enumerate(folds)) if config.folds == "cross_fit" else [(None, folds[0])]
        self._fits = {
            variant.name: [
                fit
                for seed in config.seeds
                for index, fold in numbered
                for fit in self._chain(
                    variant, seed, index, fold, self._configs[variant.name], self._stages.get(variant.start)
                )
            ]
            for variant in config.variants
        }
        asked = (fit for name in config.only or self._fits for fit in self._fits[name] if not is_finished(fit.folder))
        runs = dict.fromkeys(fit.config.changed({"seed": 0, "start_from": ""}) for fit in asked)
        pipelines = {run: InputPipeline(data, run.model.inputs) for run in runs}
        models = {(run.model, run.batching.rows): pipeline.shapes for run, pipeline in pipelines.items()}
        with thread_pool(min(usable_cores(), MAX_THREADS)) as pool:  # each check compiles its model
            for check in [pool.submit(check_model, model, shapes, rows) for (model, rows), shapes in models.items()]:
                check.result()
        for run, pipeline in pipelines.items():
            check_losses(run, pipeline)
        for fold in folds:
            check_dev(config.base, data, fold.dev)

    def train(self) -> Study:
        """Trains what is missing. The study then has the variants asked for, and any that an earlier call finished."""
        asked = self.config.only or self._fits
        names = [name for name, own in self._fits.items() if name in asked or all(is_finished(x.folder) for x in own)]
        work_through([fit for name in names for fit in self._fits[name]], self.data, self.out)
        study = Study.of(self.out, self.config, names, self.folds)
        if study.cross_fitted and self.config.refit:
            work_through(list(self._refits(study)), self.data, self.out)
        return study

    def _chain(
        self, variant: Variant, seed: int, index: int | None, fold: Fold, config: RunConfig, stage: RunConfig | None
    ) -> Iterator[Fit]:
        """The variant's fit, after that of its pre-training, which all variants that start from it share."""
        own: dict[str, object] = {"seed": seed}
        if stage:
            start = run_folder(
                self.out, variant.start, seed, index if self.config.pretraining == "fold" else None, _STAGES
            )
            yield Fit(start, stage.changed(own), pretraining_fold(self.config, self.data, fold))
            own["start_from"] = str(start)
        yield Fit(run_folder(self.out, variant.name, seed, index), config.changed(own), fold)

    def _refits(self, study: Study) -> Iterator[Fit]:
        """On all groups, for the median selected epoch count, with thresholds from the out-of-fold scores."""
        truths = [Truth(self.data, study.scored_names, timing) for timing in PROTOCOL_IDS]
        variants = [variant for variant in self.config.variants if variant.name in study.variants]
        for variant, seed in itertools.product(variants, self.config.seeds):
            stage = self._stages.get(variant.start)
            if stage and self.config.pretraining == "fold":
                starts = (run_folder(self.out, variant.start, seed, index, _STAGES) for index in range(len(self.folds)))
                stage = _shortened(stage, map(Run, starts))
            members = study.members(variant.name, seed)
            done = is_finished(run_folder(self.out, variant.name, seed, None))
            fold = Fold(study.scored_names, threshold_ranks=None if done else _threshold_ranks(members, truths))
            config = _shortened(self._configs[variant.name], (run for run, _ in members))
            yield from self._chain(variant, seed, None, fold, config, stage)


def adopt_run(source: Run, folder: Path) -> None:
    """Copies a finished run into a study, which then depends on nothing outside its folder."""
    with exclusive(folder.with_name(f".{folder.name}.copying"), folder, wait=True):
        if not folder.exists():
            with atomic_folder(folder) as scratch:
                shutil.copytree(
                    source.folder, scratch, ignore=shutil.ignore_patterns("checkpoints"), dirs_exist_ok=True
                )


def _threshold_ranks(members: Sequence[tuple[Run, Sequence[str]]], truths: Sequence[Truth]) -> dict[Timing, Thresholds]:
    by_fold = []
    for run, left_out in members:
        forecasts = run.forecasts(truths[0].data, truths[0].names)
        by_fold.append([fold_scores(truth, forecasts, run.job.train, left_out) for truth in truths])
    return {truth.timing: threshold_ranks(folds) for truth, *folds in zip(truths, *by_fold, strict=True)}


def _shortened(config: RunConfig, runs: Iterable[Run]) -> RunConfig:
    epochs = statistics.median(run.result.selected_epoch for run in runs)
    return config.changed({"optimiser.stop_after": math.ceil(epochs), "selection": "last"})
