import jax
import numpy as np
import pytest

from floorjax.models.objective import blank_inputs, param_shapes, predict, state_for
from floorjax.transforms.masked import Masked, NormStats

SHAPES = {"state": (4, 3), "audio": (4, 2), "vision": (5,), "tracks": (3, 4), "history": (10, 2)}


class Bench:
    """A model with random weights, open gates included, and random inputs."""

    def __init__(self, config, rows=12, slots=3):
        self.config, self.rng = config, np.random.default_rng(0)
        self.shapes = {role: (SHAPES | {"tracks": (slots, 4)})[role] for role in config.inputs.by_role()}
        self.params = jax.tree.map(lambda x: self._normal(x.shape) / 2, param_shapes(config, self.shapes))
        self.norm_stats = {role: NormStats(*np.float32([[0.1], [2]])) for role in self.shapes}
        self.inputs = self.draw(rows)

    def _normal(self, shape):
        return self.rng.standard_normal(shape, np.float32)

    def draw(self, rows):
        blank = blank_inputs(self.shapes, 2, rows).items()
        return {role: Masked(self._normal(x.values.shape), self.rng.random(x.mask.shape) < 0.8) for role, x in blank}

    def __call__(self, **changed):
        """(batch, time, every output)."""
        inputs = self.inputs | changed
        found, _ = predict(
            self.config, self.params, self.norm_stats, inputs, state_for(self.config, inputs), np.ones(2, bool)
        )
        return np.concatenate([np.reshape(x, (*found.exists.shape, -1)) for x in found[1:] if x is not None], axis=-1)


@pytest.fixture(scope="session")
def bench():
    return Bench
