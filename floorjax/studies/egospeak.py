"""The EgoSpeak study's analysis: the baselines that need no training, beside the trained models."""

from floorjax.base.tables import Cell, Table
from floorjax.evaluation.references import SILENCE_RULE, random_forecasts, reference_forecasts
from floorjax.studies.results import Analysis, Results

RANDOM, SILENCE = "random", "silence_rule"


def analyse(results: Results) -> Analysis:
    """Adds the random and silence-rule baselines to the comparison, and tabulates the models' sizes."""
    comparison, truth = results.comparison, results.truth
    like = results.forecasts(results.variants[0], results.config.seeds[0])
    for seed in results.config.seeds:
        comparison.add(RANDOM, random_forecasts(like, seed), None, oracle=False)
    comparison.add(SILENCE, reference_forecasts(truth, like)[SILENCE_RULE], None, oracle=True)
    sizes: list[list[Cell]] = [
        [comparison.shown(variant), results.run(variant).result.parameters] for variant in results.variants
    ]
    remark = (
        "EgoSpeak's published figures (GRU: 60.6 mean mAP on EasyCom) were selected on test; these epochs were not."
    )
    details = [Table("sizes", "Sizes", ["model", "parameters"], sizes)]
    return Analysis(details=details, remarks=[remark], baselines=[SILENCE, RANDOM])
