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
    """One training step's clips: (batch, positions, width) streams, and a (batch,) array in each other field."""

    streams: Mapping[str, Masked]
    lengths: Array
    labels: Array
    polarities: Array
    loss_mask: Array  # false for the clips that fill up a batch


@dataclasses.dataclass(frozen=True)
class JointLoss:
    """Cross-entropy of the polarity, and absolute error of the intensity."""

    fusion: Fusion
    network: Network

    def __call__(self, params: Params, constants: None, batch: Batch, key: jax.Array) -> dict[str, Term]:
        """The polarity and intensity terms, each summed over the clips in `batch.loss_mask`, with their count."""
        model = FusionModel(self.fusion, self.network).bind({"params": params["judge"]}, rngs={"dropout": key})
        outputs = model(project(params, batch.streams), batch.lengths, training=True)
        cross_entropy = optax.softmax_cross_entropy_with_integer_labels(outputs[:, :-1], batch.polarities)
        return {
            "polarity": masked_term(cross_entropy, batch.loss_mask),
            "intensity": masked_term(jnp.abs(outputs[:, -1] - batch.labels), batch.loss_mask),
        }


def train(config: StudyConfig, fusion: Fusion, seed: int, clips: Clips, folder: Path, valid: Clips | None) -> FitResult:
    """Trains one model with one seed on standardised clips.

    It keeps the epoch with the best mean corrupted macro F1 on `valid`, or with no `valid` the last.
    """
    task = training_task(config, fusion, seed, clips, valid)
    return fit(task, config.training.optimiser, seed, folder, _CHECKPOINT_SECONDS, verbose=False)


def training_task(config: StudyConfig, fusion: Fusion, seed: int, clips: Clips, valid: Clips | None) -> Task:
    """Builds the trainer's task: the loss, initial parameters, block-masked batches and validation."""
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
            yield Batch(
                streams=streams,
                lengths=clips.lengths[rows],
                labels=clips.labels[rows],
                polarities=polarity(clips.labels[rows]),
                loss_mask=real,
            )

    def validate(params: Params) -> dict[str, float]:
        assert valid is not None
        by_condition = outputs(fusion, config.network, params, valid, stress)
        return {SCORE: float(np.mean([clip_metrics(found, valid.labels)["macro_f1"] for found in by_condition]))}

    params = jax.device_get(initial_params(fusion, config.network, tuple(clips.widths.values()), np.uint32(seed)))
    weights = {"polarity": 1.0, "intensity": training.intensity_weight}
    loss, steps = JointLoss(fusion, config.network), -(-len(clips) // size)
    return Task(
        loss=loss,
        weights=weights,
        params=params,
        constants=None,
        batches=batches,
        steps_per_epoch=steps,
        validate=validate if valid else None,
        tables=tables,
    )


def outputs(
    fusion: Fusion, network: Network, params: Params, clips: Clips, conditions: Iterable[Condition]
) -> np.ndarray:
    """Runs a model on standardised clips under each condition, giving (conditions, clips, OUTPUTS)."""
    params, conditions, parts = jax.device_put(params), list(conditions), []
    for rows, real in _in_batches(np.arange(len(clips)), _CLIPS_AT_ONCE):
        batch = clips.take(rows)
        projected = _project(params, batch.streams)
        by_condition = [
            _apply_fusion(fusion, network, params, projected, batch.lengths, Condition(dropped[rows], sources[rows]))
            for dropped, sources in conditions
        ]
        parts.append(np.stack(jax.device_get(by_condition))[:, real])
    return np.concatenate(parts, axis=1)


def _in_batches(rows: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields (rows, which are real) by batch. The last batch is filled up, so that one shape is compiled."""
    for first in range(0, len(rows), size):
        yield np.resize(rows[first : first + size], size), first + np.arange(size) < len(rows)


_project = jax.jit(project)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply_fusion(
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
