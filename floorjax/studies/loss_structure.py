"""The loss-structure study's analysis: dense scores alone, to two decimals, and paired by recording."""

import itertools

import numpy as np

from floorjax.base.tables import Cell, Finding, Number, Table
from floorjax.evaluation.metrics import Metrics
from floorjax.report.paper.collect import metric_rows
from floorjax.report.paper.source import Column, PaperTable
from floorjax.report.scores import horizon_table, metric_table
from floorjax.scoring.comparison_report import Analysis
from floorjax.stats.ratios import seed_summary
from floorjax.studies.results import Results

_PATHS = {
    "0.2 s mAP": "dense.map_by_horizon.0",
    "0.2 s wearer AP": "dense.ap_by_horizon.wearer.0",
    "0.2 s others AP": "dense.ap_by_horizon.others.0",
    "mean mAP": "dense.mean_map",
}
_OVERLAP = "Overlap AP by horizon, ranked by P(wearer) x P(others)"
WARNING = "This result must not pick a loss"


def analyse(results: Results) -> Analysis:
    """Tabulates the dense scores of each loss by run, horizon and recording, with a warning not to select by them."""
    models, split = results.comparison.metrics(results.variants), "test" if results.access else "dev"

    def curves(path: str) -> dict[str, tuple[list[Metrics], str]]:
        return {shown: (seeds, f"dense.{path}") for shown, seeds in models.items()}

    warning = Finding(
        WARNING,
        [
            f"All runs had a fixed budget, and were scored together on {split}. The table describes "
            "them. A loss that is chosen by it has been selected on these recordings, and cannot be reported on them."
        ],
    )
    details = [
        metric_table("dense_runs", "Dense scores of each run", results.each_run(), _PATHS, "", digits=2),
        horizon_table("dense_map_by_horizon", "Dense mAP by horizon", curves("map_by_horizon"), digits=2),
        horizon_table("overlap", _OVERLAP, curves("ap_by_horizon.overlap"), digits=2),
        _by_recording(results),
    ]
    return Analysis(
        summary={"scored_on": split},
        finding=warning,
        leading=[metric_table("dense", "Dense objectives", models, _PATHS, "", digits=2)],
        details=details,
        remarks=[f"{WARNING}: it describes runs that had a fixed budget."],
        dense_only=True,
        paper_tables=[_paper_table(results)],
    )


def _paper_table(results: Results) -> PaperTable:
    columns = {
        "map": ("mAP, 0.2 s", "0.2 s mAP"),
        "wearer_ap": ("Wearer AP, 0.2 s", "0.2 s wearer AP"),
        "others_ap": ("Others AP, 0.2 s", "0.2 s others AP"),
        "mean_map": ("Mean mAP", "mean mAP"),
    }
    paths = {key: _PATHS[label] for key, (_, label) in columns.items()}
    return PaperTable(
        name="loss_ablation",
        caption="Dense objectives on one fixed budget (%); mean ± deviation over seeds.",
        stub="Objective",
        columns=[Column(key=key, heading=heading, shown="map" in key) for key, (heading, _) in columns.items()],
        rows=metric_rows(results.comparison, results.variants, paths, digits=2),
    )


def _by_recording(results: Results) -> Table:
    comparison, names = results.comparison, results.truth.names
    scores = {
        variant: np.array([[seed.metrics["by_recording"][name]["mean_map"] for name in names] for seed in seeds])
        for variant, seeds in comparison.models.items()
    }
    pairs = list(itertools.combinations(results.variants, 2))
    rows: list[list[Cell]] = [
        [name, *(Number(*seed_summary((scores[b] - scores[a])[:, index]), digits=2) for a, b in pairs)]
        for index, name in enumerate(names)
    ]
    columns = ["recording", *(f"{comparison.shown(b)} minus {a}" for a, b in pairs)]
    caption = "Mean mAP in points, paired by seed; ± is the sample deviation of the differences over seeds."
    return Table("paired_by_recording", "Paired differences per recording", columns, rows, caption)
