"""The three dense objectives on a fixed budget. The nine runs are locked together, then scored on test (or dev).

    floorjax study --config=loss_structure --data=DATA --out=DIR

docs/results.md has its times and scores.
"""

from floorjax.configs import easycom
from floorjax.configs._streams import is_oracle
from floorjax.studies.config import StudyConfig, Variant

OBJECTIVES = ("lstr-mce", "independent-bce", "four-state-ce")


def get_config(corpus: str) -> StudyConfig:
    budget = {"readout": "dense", "selection": "fixed-budget", "checkpoint_seconds": 60}
    adam = {"epochs": 4, "learning_rate": 7e-5, "warmup_epochs": 1.6, "weight_decay": 5e-5, "decay": "coupled"}
    base = easycom.get_config(corpus).changed(budget | adam)
    if is_oracle(corpus):  # a row's four 50 ms steps stand in for the four layers
        base = base.changed({"inputs.state": "activity_tokens", "model.width": 32, "bfloat16": False})
    return StudyConfig(
        analysis="loss_structure",
        base=base,
        variants=tuple(Variant(name=objective, changes={"objective": objective}) for objective in OBJECTIVES),
        comparisons=tuple((objective, OBJECTIVES[0]) for objective in OBJECTIVES[1:]),
        score_on_test=True,
    )
