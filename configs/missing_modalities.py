"""Drops stretches of audio, vision or tracks from frozen runs, and plots event metrics against the missing share.

    floorjax study --config=missing_modalities --data=DATA --out=DIR
    floorjax study --config=missing_modalities --data=DATA --run=RUN --out=DIR

Without --run it trains the two visual arms of `person_set`, each with and without block masking. docs/results.md has
its scores on AMI's gaze meetings.
"""

from floorjax.configs import person_set
from floorjax.studies.config import StudyConfig, Variant


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    study = person_set.get_config(corpus)
    arms = [variant for variant in study.variants if variant.name in ("pooled_vision", "wearer_set")]
    variants = [
        Variant(name=arm.name + suffix, changes=arm.changes | {"masking.chance": chance}, start=arm.start).plain()
        for arm in arms
        for suffix, chance in (("", 0.0), ("_masked", 0.5))
    ]
    comparisons = [(f"{arm.name}_masked", arm.name) for arm in arms]
    # Each arm is compared only with itself.
    unmatched = {"headline": "", "match_every_arm": False, "teach_every_arm": False}
    own = {"analysis": "missing_modalities", "variants": variants, "comparisons": comparisons}
    return study.changed(own | unmatched)
