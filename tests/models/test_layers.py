import jax
import numpy as np
import pytest
from scipy.special import expit

from floorjax.models.layers import GRU


@pytest.mark.parametrize(("batch", "rows"), [(1, 1), (3, 6)])  # a lone row is multiplied from the other side
def test_the_gru_follows_its_equations(batch, rows):
    rng, gru = np.random.default_rng(0), GRU(4)
    inputs, hidden = rng.standard_normal((batch, rows, 5), np.float32), rng.standard_normal((batch, 4), np.float32)
    shapes = jax.eval_shape(gru.init, jax.random.key(0), inputs, hidden)["params"]
    params = jax.tree.map(lambda leaf: rng.standard_normal(leaf.shape, np.float32), shapes)
    with jax.default_matmul_precision("float32"):
        found = gru.apply({"params": params}, inputs, hidden)[0]
    for row in range(rows):
        given = np.split(inputs[:, row] @ params["inputs"]["kernel"] + params["inputs"]["bias"], 3, axis=1)
        own = np.split(hidden @ params["kernel"], 3, axis=1)
        reset, keep = expit(given[0] + own[0]), expit(given[1] + own[1])
        hidden = (1 - keep) * np.tanh(given[2] + reset * (own[2] + params["bias"])) + keep * hidden
        np.testing.assert_allclose(found[:, row], hidden, atol=2e-5)
