"""A small GRU on the simulator's state and audio. It trains in seconds.

floorjax train --config=simulated --data=DATA --out=RUN
"""

from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    return RunConfig(
        model=ModelConfig(inputs=Inputs(state="state", audio="audio"), width=32, readout_width=32),
        optimiser=Optimiser(epochs=4, learning_rate=8e-3, warmup_epochs=0.2, weight_decay=0.05),
        batching=Batching(batch_size=16, window_rows=48, context_rows=16),
    )
