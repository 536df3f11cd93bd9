"""The EgoSpeak study's analysis: the baselines that need no training, beside the trained models."""

from floorjax.base.tables import Cell, Table
from floorjax.evaluation.references import SILENCE_RULE, random_forecasts, reference_forecasts
from floorjax.report.comparison import model_summary
from floorjax.report.scores import headline_table, horizon_table
from floorjax.studies.results import Analysis, Results

RANDOM, SILENCE = "random", "silence_rule"


def analyse(results: Results) -> Analysis:
    comparison, truth = results.comparison, results.truth
    like = results.forecasts(results.variants[0], results.config.seeds[0])
    for seed in results.config.seeds:
        comparison.add(RANDOM, random_forecasts(like, seed), None, oracle=False)
    comparison.add(SILENCE, reference_forecasts(truth, like)[SILENCE_RULE], None, oracle=True)
    models = comparison.metrics([*results.variants, SILENCE, RANDOM])
    curves = {shown: (seeds, "dense.map_by_horizon") for shown, seeds in models.items()}
    sizes: list[list[Cell]] = [
        [comparison.shown(variant), results.run(variant).result.parameters] for variant in results.variants
    ]
    details = [horizon_table("baselines_map", "mAP by horizon, with baselines", curves)]
    details.append(Table("sizes", "Sizes", ["model", "parameters"], sizes))
    summary = {"models": {name: model_summary(comparison, name) for name in comparison.models}}
    remark = (
        "EgoSpeak's published figures (GRU: 60.6 mean mAP on EasyCom) were selected on test; these epochs were not."
    )
    return Analysis(summary, [headline_table(models, "baselines", "Beside the baselines")], details, [remark])
