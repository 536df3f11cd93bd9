"""An MLP over stacked Omni layers (the stream `state`), with dense and event readouts.

    floorjax train --config=easycom --data=DATA --out=RUN

The optimiser is LSTR's. docs/easycom.md has the whole path and its times.
"""

from floorjax.dataset.windows import Batching
from floorjax.models.config import ModelConfig
from floorjax.runs.config import RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    return RunConfig(
        model=ModelConfig(fusion="concat-mlp", trunk="mlp", width=1024, dropout=0.2, readout_width=0, bfloat16=True),
        optimiser=Optimiser(
            epochs=4, learning_rate=7e-5, warmup_epochs=1.6, weight_decay=5e-5, decay="coupled", clip_norm=0
        ),
        batching=Batching(batch_size=512, window_rows=1, context_rows=0),
    )
