"""A trained study's scores, on dev, out of fold or on test. Each analysis starts from these."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from floorjax.base.progress import progress
from floorjax.evaluation.caveats import Caveats
from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.metrics import Metrics, calibrate
from floorjax.evaluation.operating import Thresholds
from floorjax.evaluation.truth import Truth
from floorjax.report.document import Part
from floorjax.runs.predict import Edit
from floorjax.runs.run import Run
from floorjax.scoring.prediction_sets import run_origin
from floorjax.store.ledger import TestAccess
from floorjax.store.predictions import Forecast, write_forecasts
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.person_set.verdict import under
from floorjax.studies.study import Study, pooled_forecasts


class Analysis(NamedTuple):
    """What one kind of study adds to the usual report."""

    summary: Mapping[str, Any] = {}
    leading: Sequence[Part] = ()  # printed, and first in the report
    details: Sequence[Part] = ()
    remarks: Sequence[str] = ()
    baselines: Sequence[str] = ()  # models that it has added to the comparison, to be shown beside the variants
    dense_only: bool = False  # the usual tables and figures, which are about events, are left out


class Results:
    """Scores every variant and seed.

    With test `access`, the final models are scored on its recordings, and their predictions are saved in `out`.
    """

    def __init__(self, study: Study, data: PreparedDataset, out: Path, access: TestAccess | None = None) -> None:
        self.study, self.data, self.access, self.config = study, data, access, study.config
        names = access.recordings if access else study.scored_names
        self.truth = Truth(data, names, "pre", access)
        self.comparison = Comparison(self.truth, self.config.bootstrap)
        self.variants = list(study.variants)
        self.pairs = [pair for pair in self.config.comparisons if set(pair) <= set(self.variants)]
        self._origins = {
            variant: [run_origin(run, data, own) for run, own in self.members(variant, self.config.seeds[0])]
            for variant in self.variants
        }
        self._frozen: dict[tuple[str, int], Thresholds | None] = {}
        each = [(variant, seed) for variant in self.variants for seed in self.config.seeds]
        if self.config.common_rows:
            self.comparison.use_common_rows(self.forecasts(*member) for member in each)
        for variant, seed in progress(each, "scoring"):
            forecasts = self.forecasts(variant, seed)
            if access:
                write_forecasts(out / "predictions" / variant / f"seed{seed}", forecasts.items())
            out_of_fold = study.cross_fitted and not access
            saved = self.members(variant, seed)[0][0].result.thresholds.get("pre")
            self._frozen[variant, seed] = calibrate(self.truth, forecasts) if out_of_fold else saved
            self.comparison.add(variant, forecasts, self._frozen[variant, seed], bool(self.run(variant).privileged))

    def members(self, variant: str, seed: int) -> list[tuple[Run, Sequence[str]]]:
        """The runs that are scored, each with its recordings."""
        return self.study.members(variant, seed, self.access.recordings if self.access else ())

    def run(self, variant: str) -> Run:
        """One of the variant's runs, for what they all have in common."""
        return self.members(variant, self.config.seeds[0])[0][0]

    def forecasts(self, variant: str, seed: int, edit: Callable[[Run], Edit] | None = None) -> dict[str, Forecast]:
        """One seed's forecasts by view, with any `edit` to its inputs."""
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

    def caveats(self, variants: Sequence[str], remarks: Sequence[str]) -> Caveats:
        """What qualifies these variants' scores."""
        origins, remarks = [origin for variant in variants for origin in self._origins[variant]], list(remarks)
        if self.config.size == "smoke":
            remarks.append("Smoke size: a few steps on a few recordings. The numbers only show that everything runs.")
        if self.config.common_rows:
            remarks.append("Only the rows that are valid in every variant are scored.")
        if self.study.cross_fitted and not self.access:
            remarks.append(
                f"Cross-fitted: each of {len(self.study.record.scored)} groups is scored by the fold that left it out. "
                "Frozen thresholds were fitted on these same out-of-fold scores."
            )
        return Caveats(self.truth, origins, all(self._frozen.values()), remarks)
