"""Does seeing the right person cut third-party false entries? Five arms, three seeds, counterfactuals and a verdict.

    floorjax study --config=person_set --data=DATA --out=DIR

Every arm continues from a pre-trained G or G+A for the same number of steps. docs/results.md has times and verdicts.
"""

from typing import Any

from floorjax.configs import ami
from floorjax.configs._recurrent import recurrent_config
from floorjax.configs._streams import streams_of
from floorjax.studies.config import StudyConfig, Variant

# AMI's base has seen ten times the gaze meetings' speech, so it stays as it is, and each arm trains a branch.
_AMI_ARMS = {
    "freeze_start": True,
    "learning_rate": 6e-3,
    "branch_memory_rows": 50,
    "loss.event": 0.1,
    "open_event": 0.05,
    "addressed_event": 0.5,
}


def get_config(corpus: str) -> StudyConfig:
    streams, on_ami = streams_of(corpus), corpus == "ami"
    no_audio: dict[str, Any] = {"inputs.audio": ""}
    people: dict[str, Any] = {"branch": "person_set", "inputs.tracks": streams["tracks"]}
    speaker, addressee = {"speaker": 0.05 if on_ami else 0.3}, {"addressee": 1.0 if on_ami else 0.3}
    variants = (
        Variant(name="g", changes=no_audio, start="g"),
        Variant(name="g_a", start="g_a"),
        Variant(name="pooled_vision", changes={"branch": "pooled", "inputs.vision": streams["vision"]}, start="g_a"),
        Variant(name="temporal_control", changes={"branch": "temporal"}, start="g_a", matched=True),
        Variant(name="wearer_set_plain", changes=people, start="g_a", matched=True),
        Variant(name="wearer_set_speaker", changes=people | speaker, start="g_a", matched=True),
        Variant(name="wearer_set", changes=people | speaker | addressee, start="g_a", matched=True),
    )
    # On AMI only 13 meetings have gaze, but the others' speech activity can teach the base.
    recipe = ami.get_config(corpus).flat("loss", "batching") | {"learning_rate": 8e-3} if on_ami else {}
    base = recurrent_config(corpus).changed({"checkpoint_seconds": 60} | (_AMI_ARMS if on_ami else {}))
    return StudyConfig(
        analysis="person_set",
        base=base,
        variants=variants,
        comparisons=tuple((variant.name, "g_a") for variant in variants if variant.name != "g_a"),
        headline="wearer_set",
        stages=(Variant(name="g", changes=recipe | no_audio), Variant(name="g_a", changes=recipe)),
        recordings="gaze" if on_ami else "all",
        pretraining="other_recordings" if on_ami else "fold",
        pretraining_epochs=1 if on_ami else 3,
    )
