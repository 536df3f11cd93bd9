"""A small GRU on log-mel audio. It needs no PyTorch, and streams from a microphone.

    floorjax extract --data=DATA --media=DIR --backbone=logmel
    floorjax train --config=logmel --data=DATA --out=RUN

Its streaming speed is in docs/streaming.md.
"""

from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    return RunConfig(
        model=ModelConfig(inputs=Inputs(state="logmel"), width=64, dropout=0.1),
        optimiser=Optimiser(epochs=8, learning_rate=2e-3, warmup_epochs=0.5, weight_decay=0.05),
        batching=Batching(batch_size=16, window_rows=64, context_rows=16),
    )
