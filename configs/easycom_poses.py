"""The ceiling on EasyCom: the person-set study on annotated speech and tracked head poses, with no audio or video.

    floorjax study --config=easycom_poses --data=DATA --out=DIR

Its inputs are oracles. Sessions whose poses `prepare` could not confirm are left out.
"""

from floorjax.configs import person_set
from floorjax.studies.config import StudyConfig


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    return person_set.get_config("rttm").changed({"recordings": "gaze"})  # as for any corpus of annotations alone
