"""A trained study on disk.

job.json      what makes the folder this study's
study.json    the resolved config, the variants that are finished, and the headline variant
runs/<variant>/seed<k>[-fold<i>]/, pretraining/<stage>/seed<k>[-fold<i>]/      ordinary runs
"""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from floorjax.base.errors import FloorjaxError
from floorjax.base.locks import JOB_FILE, read_job
from floorjax.base.reading import read_stored
from floorjax.base.settings import Settings, validated
from floorjax.runs.predict import Edit
from floorjax.runs.run import Run
from floorjax.runs.train import Fold
from floorjax.store.lock import STUDY_RECORD
from floorjax.store.predictions import Forecast
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.config import StudyConfig
from floorjax.studies.folds import scored_in

FORMAT = 1
KIND = "a study"
RECORD = STUDY_RECORD


class Record(Settings):
    """What study.json holds."""

    config: StudyConfig
    variants: tuple[str, ...]
    headline: str
    scored: tuple[tuple[str, ...], ...]  # the recordings that each fold scores


def run_folder(study: Path, variant: str, seed: int, fold: int | None, kind: str = "runs") -> Path:
    """Where a run of a study is. `fold` is None for a final model."""
    return study / kind / variant / (f"seed{seed}" if fold is None else f"seed{seed}-fold{fold}")


class Study:
    """A study whose runs are finished."""

    def __init__(self, folder: Path, record: Record | None = None) -> None:
        if not record and not (folder / RECORD).exists():
            raise FloorjaxError(f"{folder}: the study has not finished; run the same `floorjax study` to resume it")
        self.record = record or validated(Record, read_stored(folder / RECORD, FORMAT), folder / RECORD)
        self.folder, self.config, self.variants = folder, self.record.config, self.record.variants
        self.cross_fitted = self.config.folds == "cross_fit"
        self.scored_names = [name for names in self.record.scored for name in names]
        self._open = functools.lru_cache(maxsize=4)(Run)

    @classmethod
    def of(cls, folder: Path, config: StudyConfig, variants: Sequence[str], folds: Sequence[Fold]) -> "Study":
        """The study before it has a record on disk, or a headline."""
        scored = tuple(tuple(scored_in(fold)) for fold in folds)
        config = config.changed({"only": [], "run": ""})
        return cls(folder, Record(config=config, variants=tuple(variants), headline="", scored=scored))

    @property
    def cross_fitting_remark(self) -> str:
        """The caveat of its out-of-fold scores."""
        return (
            f"Cross-fitted: each of {len(self.record.scored)} groups is scored by the fold that left it out. "
            "Frozen thresholds were fitted on these same out-of-fold scores."
        )

    def fold_runs(self, variant: str, seed: int) -> list[Run]:
        """The variant's run in each fold; just one without cross-fitting."""
        folds = range(len(self.record.scored)) if self.cross_fitted else [None]
        return [self._open(run_folder(self.folder, variant, seed, fold)) for fold in folds]

    def final_run(self, variant: str, seed: int) -> Run:
        """The run that a test scores."""
        if self.cross_fitted and not self.config.refit:
            raise FloorjaxError(f"{self.folder}: has no final models; run the study again with --refit")
        return self._open(run_folder(self.folder, variant, seed, None))

    @property
    def locked_parts(self) -> list[Path]:
        """The files and folders that its lock covers."""
        if self.config.size == "smoke":
            raise FloorjaxError(f"{self.folder}: is a smoke test, which cannot be frozen or tested")
        runs = (self.final_run(variant, seed) for variant in self.variants for seed in self.config.seeds)
        return [self.folder / JOB_FILE, self.folder / RECORD, *(part for run in runs for part in run.locked_parts)]

    def members(self, variant: str, seed: int, final_on: Sequence[str] = ()) -> list[tuple[Run, Sequence[str]]]:
        """Which run forecasts which recordings: each fold's its own, or the final one those in `final_on`."""
        if final_on:
            return [(self.final_run(variant, seed), final_on)]
        return list(zip(self.fold_runs(variant, seed), self.record.scored, strict=True))


def pooled_forecasts(
    members: Sequence[tuple[Run, Sequence[str]]], data: PreparedDataset, edit: Callable[[Run], Edit] | None = None
) -> dict[str, Forecast]:
    """Each run's forecasts of its own recordings, together, by view."""
    by_run = (run.forecasts(data, names, edit(run) if edit else None) for run, names in members)
    return {view: own for forecasts in by_run for view, own in forecasts.items()}


def is_study(folder: Path) -> bool:
    """Whether the folder holds a study, and not a run."""
    return read_job(folder).get("kind") == KIND
