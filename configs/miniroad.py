"""EgoSpeak's recurrent baseline, MiniROADA: 34.6 M parameters on its 2048 RGB and 5120 audio features.

    floorjax train --config=miniroad --data=DATA --out=RUN

The network, loss and optimiser are the published ones. Unlike the published recipe, every row of a 128-row window gets
a loss, and the epoch is selected on dev. Oracle and simulated streams are narrow, so there the network is too.
"""

from floorjax.configs._streams import is_oracle, streams_of
from floorjax.input_pipeline.windows import Batching
from floorjax.models.config import Inputs, ModelConfig
from floorjax.runs.config import RunConfig
from floorjax.training.optimiser import Optimiser


def get_config(corpus: str) -> RunConfig:
    streams = streams_of(corpus)
    model = ModelConfig(
        inputs=Inputs(state="vision" if corpus == "egospeak" else streams["state"], audio=streams["audio"]),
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
        optimiser=Optimiser(epochs=10, learning_rate=1e-4, schedule="constant", weight_decay=0.05, clip_norm=0),
        batching=Batching(batch_size=8, window_rows=128, context_rows=0),
    )
    if not is_oracle(corpus) and corpus != "simulated":
        return config
    narrow = {"embed_width": 64, "model.width": 32, "learning_rate": 2e-3, "batch_size": 16}
    return config.changed(narrow | ({"epochs": 4, "epoch_share": 0.25} if corpus == "ami" else {}))
