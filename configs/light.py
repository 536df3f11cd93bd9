"""A small GRU on the light backbone's audio streams. --inputs.vision=vision adds its frames.

    floorjax extract --data=DATA --media=DIR --backbone=light
    floorjax train --config=light --data=DATA --out=RUN

Its streaming speed is in docs/streaming.md.
"""

from floorjax.configs import logmel
from floorjax.runs.config import RunConfig


def get_config(corpus: str) -> RunConfig:
    """The config for a dataset of this corpus."""
    return logmel.get_config(corpus).changed(
        {"model.inputs.state": "state", "model.inputs.audio": "audio", "model.token_width": 16}
    )
