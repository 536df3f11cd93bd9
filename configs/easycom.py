"""An MLP over stacked Omni layers (the stream `state`), with dense and event readouts.

    floorjax train --config=easycom --data=DATA --out=RUN

docs/easycom.md has the whole path and its times. The settings were chosen on simulated features of that size.
"""

from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import ModelConfig
from floorjax.runs.config import LossWeights, RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    return RunConfig(
        model=ModelConfig(fusion="concat-mlp", trunk="mlp", width=1024, dropout=0.2, readout_width=0, bfloat16=True),
        # With more weight, so wide a trunk learns the few events by heart, and little else.
        loss=LossWeights(event=0.03, open_event=0.05),
        optimiser=Optimiser(epochs=4, learning_rate=5e-4, warmup_epochs=1, weight_decay=1.0, clip_norm=0),
        batching=Batching(batch_size=512, window_rows=1, context_rows=0),
    )
