"""A small GRU on the light backbone's audio streams. --inputs.vision=vision adds its frames.

    floorjax extract --data=DATA --media=DIR --backbone=light
    floorjax train --config=light --data=DATA --out=RUN

Its streaming speed is in docs/streaming.md.
"""

from floorjax.configs import logmel
from floorjax.runs.config import RunConfig


def get_config(corpus: str) -> RunConfig:
    return logmel.get_config(corpus).changed({"inputs.state": "state", "inputs.audio": "audio", "token_width": 16})
