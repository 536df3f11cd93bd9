"""A GRU on oracle speech activity, with dense and event readouts. Every prepared corpus has these streams.

    floorjax train --config=ami --data=DATA --out=RUN

Its time and scores are in docs/results.md.
"""

from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import LossWeights, RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    inputs = Inputs(state="activity", audio="activity_tokens")
    return RunConfig(
        # Who has been talking over the last minutes says much about who will, so memory and windows are long.
        model=ModelConfig(inputs=inputs, embed_width=32, width=64, memory_rows=500),
        loss=LossWeights(event=0.1, open_event=0.05),
        optimiser=Optimiser(epochs=4, learning_rate=8e-3, warmup_epochs=0.05, weight_decay=0.01),
        batching=Batching(batch_size=8, window_rows=1024, context_rows=0),
    )
