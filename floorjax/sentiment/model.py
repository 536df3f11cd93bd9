"""A sentiment model's joint loss, its training through the one trainer, and its outputs under any conditions."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from floorjax.losses.term import Term, masked_term
from floorjax.sentiment.clips import MODALITIES, Clips, polarity
from floorjax.sentiment.conditions import Condition, corruptions, training_blocks
from floorjax.sentiment.config import Fusion, Network, StudyConfig
from floorjax.sentiment.metrics import clip_metrics
from floorjax.sentiment.network import FusionModel, Params, initial_params, project, reordered
from floorjax.training import resident
from floorjax.training.loop import SCORE, FitResult, Task, fit
from floorjax.transforms.masked import Array, Masked

_CHECKPOINT_SECONDS = 30
_CLIPS_AT_ONCE = 64


class Batch(NamedTuple):
    streams: Mapping[str, Masked]
    lengths: Array
    labels: Array
    polarities: Array
    real: Array  # false for the clips that fill up a batch


@dataclasses.dataclass(frozen=True)
class JointLoss:
    """Cross-entropy of the polarity, and absolute error of the intensity."""

    fusion: Fusion
    network: Network

    def __call__(self, params: Params, constants: None, batch: Batch, key: jax.Array) -> dict[str, Term]:
        judge = FusionModel(self.fusion, self.network).bind({"params": params["judge"]}, rngs={"dropout": key})
        outputs = judge(project(params, batch.streams), batch.lengths, training=True)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels(outputs[:, :-1], batch.polarities)
        return {
            "polarity": masked_term(cross_entropy, batch.real),
            "intensity": masked_term(jnp.abs(outputs[:, -1] - batch.labels), batch.real),
        }


def train(config: StudyConfig, fusion: Fusion, seed: int, clips: Clips, folder: Path, valid: Clips | None) -> FitResult:
    """On standardised clips. It keeps the epoch with the best mean corrupted macro F1, or with no `valid` the last."""
    task = training_task(config, fusion, seed, clips, valid)
    return fit(task, config.training.optimiser, seed, folder, _CHECKPOINT_SECONDS, verbose=False)


def training_task(config: StudyConfig, fusion: Fusion, seed: int, clips: Clips, valid: Clips | None) -> Task:
    training, size = config.training, config.training.clips_a_step(len(clips))
    stress = list(corruptions(valid, config.stress).values()) if valid else []
    values = {name: stream.values for name, stream in clips.streams.items()}
    tables = values if sum(array.nbytes for array in values.values()) <= resident.room() else {}

    def batches(epoch: int, first_step: int) -> Iterator[Batch]:
        rng = np.random.default_rng([seed, epoch])
        kept = clips.observed & ~training_blocks(rng, clips, training.masked_share)
        for rows, real in list(_in_batches(rng.permutation(len(clips)), size))[first_step:]:
            streams = {
                name: Masked(resident.Lookup(name, rows) if tables else values[name][rows], kept[rows, :, index])
                for index, name in enumerate(MODALITIES)
            }
            yield Batch(streams, clips.lengths[rows], clips.labels[rows], polarity(clips.labels[rows]), real)

    def validate(params: Params) -> dict[str, float]:
        assert valid is not None
        by_condition = outputs(fusion, config.network, params, valid, stress)
        return {SCORE: float(np.mean([clip_metrics(found, valid.labels)["macro_f1"] for found in by_condition]))}

    params = jax.device_get(initial_params(fusion, config.network, tuple(clips.widths.values()), np.uint32(seed)))
    weights = {"polarity": 1.0, "intensity": training.intensity_weight}
    loss, steps = JointLoss(fusion, config.network), -(-len(clips) // size)
    return Task(loss, weights, params, None, batches, steps, validate if valid else None, tables)


def outputs(
    fusion: Fusion, network: Network, params: Params, clips: Clips, conditions: Iterable[Condition]
) -> np.ndarray:
    """(conditions, clips, OUTPUTS) of standardised clips."""
    params, conditions, parts = jax.device_put(params), list(conditions), []
    for rows, real in _in_batches(np.arange(len(clips)), _CLIPS_AT_ONCE):
        chosen = clips.take(rows)
        projected = _project(params, chosen.streams)
        judged = [
            _judge(fusion, network, params, projected, chosen.lengths, Condition(dropped[rows], sources[rows]))
            for dropped, sources in conditions
        ]
        parts.append(np.stack(jax.device_get(judged))[:, real])
    return np.concatenate(parts, axis=1)


def _in_batches(rows: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The last batch is filled up, so that one shape is compiled. Each comes with which of its rows are real."""
    for first in range(0, len(rows), size):
        yield np.resize(rows[first : first + size], size), first + np.arange(size) < len(rows)


_project = jax.jit(project)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _judge(
    fusion: Fusion,
    network: Network,
    params: Params,
    projected: Mapping[str, Masked],
    lengths: jax.Array,
    condition: Condition,
) -> jax.Array:
    changed = {}
    for index, name in enumerate(MODALITIES):
        values, mask = (x if name == "text" else reordered(x, condition.sources) for x in projected[name])
        changed[name] = Masked(values, mask & ~condition.dropped[..., index])
    with jax.default_matmul_precision("float32"):
        return jnp.asarray(FusionModel(fusion, network).apply({"params": params["judge"]}, changed, lengths))
