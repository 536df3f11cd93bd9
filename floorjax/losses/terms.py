"""The built-in loss terms. Each gives a loss and a mask, both (batch, time, ...); `loss.<name>` is its weight.

`labels` has the fields of `protocol.labels.ROW_LABELS` and, with tracks, of PERSON_LABELS and `visible`.
"""

from collections.abc import Mapping

import jax
import optax

from floorjax.losses.competing_risks import competing_risk_loss
from floorjax.losses.dense import dense_loss
from floorjax.losses.people import addressee_loss, speaker_loss
from floorjax.models.config import ModelConfig
from floorjax.models.registry import register_loss

Arrays = Mapping[str, jax.Array]
Losses = tuple[jax.Array, jax.Array]


@register_loss("dense", needs="dense")
def dense(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """Who speaks in each of the next ten bins."""
    return dense_loss(config.objective, outputs["dense"], labels["states"]), labels["states"] >= 0


@register_loss("event", needs="hazards")
def event(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """The competing-risk likelihood at each event's source row."""
    return _likelihood(outputs, labels), labels["is_source"]


@register_loss("open_event", needs="hazards")
def open_event(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """The same at later rows, while the event is open. Latency reads those."""
    return _likelihood(outputs, labels), ~labels["is_source"] & (labels["last_bin"] > 0)


@register_loss("addressed_event", needs="hazards")
def addressed_event(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """Both again, for the response events that the headline rate is about."""
    return _likelihood(outputs, labels)[..., 0], labels["addressed"]


@register_loss("speaker", needs="speaking")
def speaker(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """Which of the people in view are speaking."""
    return speaker_loss(outputs["speaking"], labels["speaking"]), labels["visible"]


@register_loss("addressee", needs="addressing")
def addressee(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """Whom each speaker in view addresses."""
    return addressee_loss(outputs["addressing"], labels["target"], labels["visible"])


@register_loss("wearer_addressed", needs="addressed")
def wearer_addressed(outputs: Arrays, labels: Arrays, config: ModelConfig) -> Losses:
    """Whether the wearer is the one who is being addressed. It needs no tracks."""
    return optax.sigmoid_binary_cross_entropy(outputs["addressed"], labels["to_wearer"] == 1), labels["to_wearer"] >= 0


def _likelihood(outputs: Arrays, labels: Arrays) -> jax.Array:
    return competing_risk_loss(outputs["hazards"], labels["last_bin"], labels["cause"])
