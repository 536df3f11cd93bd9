"""A trained study's scores, on dev, out of fold or on test. Each analysis starts from these."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from floorjax.base.progress import progress
from floorjax.evaluation.caveats import Caveats
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.metrics import Metrics, calibrate, load_forecasts
from floorjax.evaluation.operating import Thresholds, is_calibrated
from floorjax.evaluation.rows import shared_rows
from floorjax.evaluation.truth import Truth
from floorjax.runs.predict import Edit
from floorjax.runs.run import PREDICTIONS, Run
from floorjax.scoring.prediction_sets import run_origin
from floorjax.store.ledger import Look, record_test_access
from floorjax.store.predictions import Forecast, read_forecast, write_forecasts
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.folds import annotated
from floorjax.studies.person_set.verdict import under
from floorjax.studies.study import Study, pooled_forecasts


class Results:
    """Scores every variant and seed.

    With the study's `lock`, the final models are scored on test, and their predictions are saved in `out`. That is one
    look, which is recorded once nothing is left that could refuse it.
    """

    def __init__(self, study: Study, data: PreparedDataset, out: Path, lock: str | None = None) -> None:
        self.study, self.data, self.config = study, data, study.config
        self.variants = list(study.variants)
        self.pairs = [pair for pair in self.config.comparisons if set(pair) <= set(self.variants)]
        self._saved, self._final_on = out / PREDICTIONS if lock else None, self._final_models_score(lock)
        names = self._final_on or study.scored_names
        self._origins = {
            variant: [run_origin(run, data, own) for run, own in self.members(variant, self.config.seeds[0])]
            for variant in self.variants
        }
        each = [(variant, seed) for variant in self.variants for seed in self.config.seeds]
        for variant, seed in progress(each if self._saved else [], "forecasting"):
            write_forecasts(self._folder(variant, seed), pooled_forecasts(self.members(variant, seed), data).items())
        named = ((variant, self.forecasts(variant, seed)) for variant, seed in each)
        rows = shared_rows(data, names, "pre", named, self.config.common_rows)

        self.access = record_test_access(data, names, [Look(study.folder, lock)])
        self.truth = Truth(data, names, "pre", self.access)
        self.comparison = Comparison(self.truth, self.config.bootstrap, rows)
        self._frozen: dict[tuple[str, int], Thresholds | None] = {}
        for variant, seed in progress(each, "scoring"):
            forecasts, saved = self.forecasts(variant, seed), self.members(variant, seed)[0][0].result.thresholds
            self._frozen[variant, seed] = calibrate(self.truth, forecasts) if self.out_of_fold else saved.get("pre")
            self.comparison.add(variant, forecasts, self._frozen[variant, seed], bool(self.run(variant).privileged))

    @property
    def out_of_fold(self) -> bool:
        """Whether the scores are those of cross-fitting's folds."""
        return self.study.cross_fitted and not self._final_on

    def members(self, variant: str, seed: int) -> list[tuple[Run, Sequence[str]]]:
        """The runs that are scored, each with its recordings."""
        return self.study.members(variant, seed, self._final_on)

    def run(self, variant: str) -> Run:
        """One of the variant's runs, for what they all have in common."""
        return self.members(variant, self.config.seeds[0])[0][0]

    def forecasts(self, variant: str, seed: int, edit: Callable[[Run], Edit] | None = None) -> dict[str, Forecast]:
        """One seed's forecasts by view, with any `edit` to its inputs."""
        if self._saved and not edit:
            return load_forecasts(
                self.data, self._final_on, functools.partial(read_forecast, self._folder(variant, seed))
            )
        return pooled_forecasts(self.members(variant, seed), self.data, edit)

    def add_condition(self, variant: str, condition: str, edit: Callable[[Run], Edit]) -> str:
        """Scores the frozen checkpoints on changed inputs, as a model of its own, and returns its name."""
        name, oracle = under(variant, condition), variant in self.comparison.oracles
        for seed in self.config.seeds:
            self.comparison.add(name, self.forecasts(variant, seed, edit), self._frozen[variant, seed], oracle)
        return name

    def each_run(self) -> dict[str, list[Metrics]]:
        """The metrics of each seed, as a model of its own."""
        return {
            f"{shown}, seed {seed}": [metrics]
            for shown, seeds in self.comparison.metrics(self.variants).items()
            for seed, metrics in zip(self.config.seeds, seeds, strict=True)
        }

    def caveats(self, variants: Sequence[str]) -> Caveats:
        """What qualifies these variants' scores."""
        origins, remarks = [origin for variant in variants for origin in self._origins[variant]], []
        if self.config.size == "smoke":
            remarks.append("Smoke size: a few steps on a few recordings. The numbers only show that everything runs.")
        if self.config.common_rows:
            remarks.append("Only the rows that are valid in every variant are scored.")
        if self.out_of_fold:
            remarks.append(self.study.cross_fitting_remark)
        if not self.access and not self.study.scored_names:
            remarks.append("Nothing but test is held out: `floorjax freeze` and `floorjax test` give the result.")
        return Caveats(self.truth, origins, all(map(is_calibrated, self._frozen.values())), remarks)

    def _final_models_score(self, lock: str | None) -> list[str]:
        """Test; or, for a study that holds nothing else out, recordings that it trained on."""
        if lock:
            return annotated(self.config, self.data, "test")
        if self.study.scored_names:
            return []
        return annotated(self.config, self.data, "dev") or annotated(self.config, self.data, "train")[-1:]

    def _folder(self, variant: str, seed: int) -> Path:
        assert self._saved
        return self._saved / variant / f"seed{seed}"
