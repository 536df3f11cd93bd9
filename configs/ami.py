"""A GRU on oracle speech activity, with dense and event readouts. Every prepared corpus has these streams.

    floorjax train --config=ami --data=DATA --out=RUN

Its time and scores are in docs/results.md.
"""

from floorjax.dataset.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    return RunConfig(
        model=ModelConfig(inputs=Inputs(state="activity", audio="activity_tokens"), embed_width=32, width=64),
        optimiser=Optimiser(epochs=4, learning_rate=5e-3, warmup_epochs=0.05, weight_decay=0.01),
        batching=Batching(batch_size=32, window_rows=256, context_rows=32, epoch_share=0.5 if corpus == "ami" else 1),
    )
