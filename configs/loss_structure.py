"""The three dense objectives on a fixed budget. The nine runs train on train and dev, for one locked test.

    floorjax study --config=loss_structure --data=DATA --out=DIR
    floorjax freeze --run=DIR
    floorjax test --run=DIR --data=DATA --out=TEST

docs/results.md has its times and scores.
"""

from floorjax.configs import easycom
from floorjax.corpora.registry import facts_of
from floorjax.studies.config import StudyConfig, Variant

OBJECTIVES = ("lstr-mce", "independent-bce", "four-state-ce")


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    budget = {"model.readout": "dense", "selection": "fixed-budget", "checkpoint_seconds": 60}
    adam = {
        "optimiser.epochs": 4,
        "optimiser.learning_rate": 7e-5,
        "optimiser.warmup_epochs": 1.6,
        "optimiser.weight_decay": 5e-5,
        "optimiser.decay": "coupled",
    }
    base = easycom.get_config(corpus).changed(budget | adam)
    if facts_of(corpus).annotations_only:  # a row's four 50 ms steps stand in for the four layers
        base = base.changed({"model.inputs.state": "activity_tokens", "model.width": 32, "model.bfloat16": False})
    return StudyConfig(
        analysis="loss_structure",
        base=base,
        variants=tuple(Variant(name=objective, changes={"model.objective": objective}) for objective in OBJECTIVES),
        comparisons=tuple((objective, OBJECTIVES[0]) for objective in OBJECTIVES[1:]),
        score_on_test=True,
    )
