"""The person-set study on AMI's 13 gaze meetings, one series left out at a time: 144 fits, on oracle inputs.

    floorjax study --config=ami_gaze --data=DATA --out=DIR

No fold gives up meetings to select an epoch, and none of AMI's test meetings has gaze, so nothing is refitted.
docs/results.md has its time, scores and verdict.
"""

from floorjax.configs import person_set
from floorjax.studies.config import StudyConfig


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    return person_set.get_config("ami").changed({"folds": "cross_fit", "base.selection": "last", "refit": False})
