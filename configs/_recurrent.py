"""The G+A model that the studies start from, at a size that suits each corpus."""

from floorjax.configs import ami, simulated
from floorjax.corpora.registry import facts_of
from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import LossWeights, RunConfig
from floorjax.training.optimiser import Optimiser


def recurrent_config(corpus: str) -> RunConfig:
    """A GRU on the state and the audio."""
    if facts_of(corpus).simulated:
        return simulated.get_config(corpus)
    if facts_of(corpus).annotations_only:
        return RunConfig(
            model=ami.get_config(corpus).model,
            optimiser=Optimiser(epochs=3, learning_rate=4e-3, warmup_epochs=0.2, weight_decay=0.05),
            batching=Batching(batch_size=8, window_rows=256, context_rows=16),
        )
    model = ModelConfig(
        inputs=Inputs(state="state", audio="audio"),
        token_width=16,
        embed_width=256,
        width=128,
        dropout=0.2,
        branch_width=32,
        branch_hidden=64,
    )
    return RunConfig(
        model=model,
        loss=LossWeights(event=0.05, open_event=0.05),
        optimiser=Optimiser(epochs=6, learning_rate=1e-3, warmup_epochs=0.5, weight_decay=0.05),
        batching=Batching(batch_size=16, window_rows=48, context_rows=16),
    )
