"""EgoSpeak's recurrent baseline, MiniROADA: 34.6 M parameters on its 2048 RGB and 5120 audio features.

    floorjax train --config=miniroad --data=DATA --out=RUN

The network, loss, optimiser and number of updates are the published ones; docs/studies.md lists what differs. Oracle
and simulated streams are narrow, so there the network is too.
"""

from floorjax.configs._streams import streams_of
from floorjax.corpora.registry import facts_of
from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    streams = streams_of(corpus)
    model = ModelConfig(
        inputs=Inputs(state=facts_of(corpus).miniroad_state or streams["state"], audio=streams["audio"]),
        embed_width=2048,
        width=1024,
        dropout=0.2,
        readout="dense",
        readout_width=0,
        dense_head="per-horizon",
        objective="miniroad-mce",
    )
    config = RunConfig(
        model=model,
        optimiser=Optimiser(epochs=120, learning_rate=1e-4, schedule="constant", weight_decay=0.05, clip_norm=0),
        batching=Batching(batch_size=8, window_rows=128, context_rows=0),
        checkpoint_seconds=60,
    )
    if not facts_of(corpus).annotations_only and not facts_of(corpus).simulated:
        return config
    narrow = {"model.embed_width": 64, "model.width": 32, "optimiser.learning_rate": 2e-3, "batching.batch_size": 16}
    # AMI is so large that a quarter of it makes an epoch.
    large = {"optimiser.epochs": 16, "batching.epoch_share": 0.25}
    return config.changed(narrow | (large if facts_of(corpus).partly_annotated else {"optimiser.epochs": 40}))
