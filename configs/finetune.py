"""Fine-tunes the bundled model on a corpus's own cues, with its Omni states (the stream `state`) added.

    floorjax extract --data=DATA --backbone=cues
    floorjax train --config=finetune --data=DATA --out=RUN

--inputs.state= leaves the states out. With no video, add --inputs.tracks= --branch=none. Nothing here is tuned.
"""

from floorjax.configs import pretrained
from floorjax.models.config import Inputs
from floorjax.runs.config import LossWeights, RunConfig
from floorjax.runs.run import PRETRAINED
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    bundled = pretrained.get_config(corpus).faces
    return RunConfig(
        model=bundled.model.model_copy(update={"inputs": Inputs(state="state", audio="speech", tracks="tracks")}),
        loss=LossWeights(event=0.1, open_event=0.05),
        optimiser=Optimiser(epochs=8, learning_rate=5e-4, warmup_epochs=0.5, weight_decay=0.05),
        batching=bundled.batching,
        start_from=PRETRAINED,
    )
