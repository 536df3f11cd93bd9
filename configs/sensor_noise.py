"""Can real sensors keep the gain? The person set of `ami_gaze`, trained and scored through simulated face cues.

    floorjax study --config=sensor_noise --data=DATA --out=DIR

docs/results.md has its time and scores.
"""

from floorjax.configs import ami_gaze
from floorjax.studies.config import StudyConfig, Variant
from floorjax.studies.sensor_noise import BASE, EXACT


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    study = ami_gaze.get_config(corpus)
    arms = {variant.name: variant for variant in study.variants}
    people = arms["wearer_set"].changes | {"model.inputs.tracks": "annotated_faces", "model.track_features": 2}
    # Multiples of the measured errors of speaking and facing, and the field of view in degrees.
    conditions = {
        EXACT: (0, 0, 360),
        "speaking_only": (1, 0, 360),
        "facing_only": (0, 1, 360),
        "field_of_view_only": (0, 0, 120),
        "half": (0.5, 0.5, 180),
        "measured": (1, 1, 120),
        "double": (2, 2, 80),
    }
    fields = "sensors.speaking", "sensors.facing", "sensors.field_of_view"
    sets = [
        Variant(name=name, changes=people | dict(zip(fields, values, strict=True)), start=BASE)
        for name, values in conditions.items()
    ]
    return study.changed(
        {
            "analysis": "sensor_noise",
            "variants": [variant.plain() for variant in (arms[BASE], *sets)],
            "comparisons": [(name, BASE) for name in conditions],
            "headline": "",
            "match_every_arm": False,
            "teach_every_arm": False,
        }
    )
