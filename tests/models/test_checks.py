"""Each check of a model, against a planted fault."""

import flax.linen as nn
import jax.numpy as jnp
import pytest

import floorjax
from floorjax.base.errors import FloorjaxError
from floorjax.models import objective
from floorjax.models.checks import check_model
from floorjax.models.config import ModelConfig
from floorjax.transforms.masked import Masked

SHAPES = {"state": (2, 3)}
FAULTS = {
    "none": (lambda x, training: x, None),
    "one_row_ahead": (lambda x, training: jnp.roll(x, -1, axis=1), "looks ahead"),
    "far_ahead": (lambda x, training: x + jnp.pad(x, ((0, 0), (0, 90), (0, 0)))[:, 90:], "looks ahead"),
    "mean_over_time": (lambda x, training: x - 0.01 * x.mean(axis=1, keepdims=True), "looks ahead"),
    "mean_over_the_batch": (lambda x, training: x - x.mean(axis=0), "or other windows"),
    "only_in_training": (lambda x, training: jnp.flip(x, axis=1) if training else x, "looks ahead"),
    "forgets_its_state": (lambda x, training: jnp.cumsum(x, axis=1), "one row at a time"),
    "too_narrow": (lambda x, training: x[..., :3], "the trunk's output"),
    "crashes": (lambda x, training: x.missing, r"test_checks.py, line \d+: AttributeError"),
}


@floorjax.register_trunk("planted")
class Planted(nn.Module):
    width: int
    fault: str = "none"
    start: float = 0.0

    def initial_state(self, batch):
        return jnp.full((batch, 1), self.start)

    @nn.compact
    def __call__(self, inputs, state, training):
        return FAULTS[self.fault][0](nn.Dense(self.width)(inputs), training), state


@floorjax.register_branch("peeking")
class Peeking(nn.Module):
    def initial_state(self, batch):
        return ()

    def __call__(self, inputs, state, training):
        return jnp.roll(inputs["embedding"].values, -1, axis=1), state


def planted(**options):
    return ModelConfig(width=4, trunk="planted", trunk_options=options)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_trunk_is_refused(fault):
    if cause := FAULTS[fault][1]:
        with pytest.raises(FloorjaxError, match=cause):
            check_model(planted(fault=fault), SHAPES, 128)
    else:
        check_model(planted(fault=fault), SHAPES, 128)


def test_a_leak_behind_a_closed_gate_is_found():
    with pytest.raises(FloorjaxError, match=r"branch peeking.*looks ahead"):
        check_model(ModelConfig(width=4, trunk="mlp", branch="peeking"), SHAPES, 1)


def test_a_model_that_reads_under_a_mask_is_refused(monkeypatch):
    monkeypatch.setattr(objective, "normalise", lambda stream, stats: Masked(stream.values, stream.mask | True))
    with pytest.raises(FloorjaxError, match="under a mask"):
        check_model(ModelConfig(width=5, trunk="mlp"), SHAPES, 1)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (planted(start=1), "all zeros"),
        (planted(colour="red"), r"has no option colour \(it has fault, start\)"),
        (planted(start="soon"), "trunk_options.start"),
        (ModelConfig(trunk="lstm"), "there is no trunk 'lstm'.*--plugin"),
        (ModelConfig(branch="pooled"), "inputs.vision must name a stream"),
    ],
)
def test_a_model_that_cannot_be_built_is_refused(config, cause):
    with pytest.raises(FloorjaxError, match=cause):
        check_model(config, SHAPES, 8)


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(FloorjaxError, match="'gru' is taken"):
        floorjax.register_trunk("gru")(Planted)
