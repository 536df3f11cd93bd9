"""Does seeing the right person cut third-party false entries? Five arms, three seeds, counterfactuals and a verdict.

    floorjax study --config=person_set --data=DATA --out=DIR

Every arm continues from a pre-trained G or G+A for the same number of steps, with as many parameters and the same
supervision. docs/results.md has times and verdicts.
"""

from typing import Any

from floorjax.configs import ami
from floorjax.configs._recurrent import recurrent_config
from floorjax.configs._streams import streams_of
from floorjax.corpora.registry import facts_of
from floorjax.studies.config import StudyConfig, Variant
from floorjax.studies.defaults import SPEECH_ONLY

# AMI's base has seen ten times the gaze meetings' speech, so it stays as it is, and each arm trains a branch.
_FROZEN_BASE = {
    "freeze_start": True,
    "optimiser.learning_rate": 6e-3,
    "model.branch_memory_rows": 50,
    "loss.event": 0.1,
    "loss.open_event": 0.05,
    "loss.addressed_event": 0.5,
}


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    streams, few_with_gaze = streams_of(corpus), facts_of(corpus).partly_annotated
    no_audio: dict[str, Any] = {"model.inputs.audio": ""}
    people: dict[str, Any] = {"model.branch": "person_set", "model.inputs.tracks": streams["tracks"]}
    speaking_alone = {"model.track_features": 1}
    speaker, addressee = (
        {"loss.speaker": 0.05 if few_with_gaze else 0.3},
        {"loss.addressee": 1.0 if few_with_gaze else 0.3},
    )
    variants = (
        Variant(name="g", changes=no_audio, start="g"),
        Variant(name="g_a", start="g_a"),
        Variant(
            name="pooled_vision",
            changes={"model.branch": "pooled", "model.inputs.vision": streams["vision"]},
            start="g_a",
        ),
        Variant(name="temporal_control", changes={"model.branch": "temporal"}, start="g_a", matched=True),
        Variant(name="wearer_set_plain", changes=people, start="g_a", matched=True),
        Variant(name="wearer_set_speaker", changes=people | speaker, start="g_a", matched=True),
        Variant(name="wearer_set", changes=people | speaker | addressee, start="g_a", matched=True),
        Variant(name=SPEECH_ONLY, changes=people | speaker | addressee | speaking_alone, start="g_a", matched=True),
    )
    # On AMI only 13 meetings have gaze, but the others' speech activity can teach the base.
    recipe = (
        ami.get_config(corpus).flat("loss", "batching") | {"optimiser.learning_rate": 8e-3} if few_with_gaze else {}
    )
    base = recurrent_config(corpus).changed({"checkpoint_seconds": 60} | (_FROZEN_BASE if few_with_gaze else {}))
    return StudyConfig(
        analysis="person_set",
        base=base,
        variants=variants,
        comparisons=tuple((variant.name, "g_a") for variant in variants if variant.name != "g_a"),
        headline="wearer_set",
        match_every_arm=True,
        teach_every_arm=True,
        stages=(Variant(name="g", changes=recipe | no_audio), Variant(name="g_a", changes=recipe)),
        recordings="gaze" if few_with_gaze else "all",
        pretraining="other_recordings" if few_with_gaze else "fold",
        pretraining_epochs=1 if few_with_gaze else 3,
    )
