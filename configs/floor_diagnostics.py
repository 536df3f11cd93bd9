"""Why is event AP low? Three comparisons that each change one thing: timing, objective and addressee.

    floorjax study --config=floor_diagnostics --data=DATA --out=DIR

On AMI it uses the 18 meetings with addressee labels; --recordings=all uses every one. docs/results.md has the scores.
"""

from floorjax.configs._recurrent import recurrent_config
from floorjax.corpora.registry import facts_of
from floorjax.studies.config import StudyConfig, Variant
from floorjax.studies.floor_diagnostics import ADDRESSEE, CONTROL, DENSE, DIRECT


def get_config(corpus: str) -> StudyConfig:
    """The config for a dataset of this corpus."""
    probe = {"model.inputs.history": "visible_speech", "model.readout": "event", "checkpoint_seconds": 60}
    return StudyConfig(
        analysis="floor_diagnostics",
        base=recurrent_config(corpus).changed(probe),
        variants=(
            Variant(name=DENSE, changes={"model.readout": "dense"}),
            Variant(name=DIRECT),
            Variant(name=CONTROL, changes={"model.history_channels": "speech+zero"}),
            Variant(name=ADDRESSEE, changes={"model.history_channels": "speech+addressee"}),
        ),
        comparisons=((DENSE, DIRECT), (ADDRESSEE, DIRECT), (ADDRESSEE, CONTROL)),
        recordings="addressee" if facts_of(corpus).partly_annotated else "all",
    )
