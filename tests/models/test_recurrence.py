import jax
import jax.numpy as jnp
import numpy as np
import pytest

from floorjax.models.recurrence import gru_states


def by_the_equations(kernel, bias, hidden, projected):
    states, (reset_kernel, keep_kernel, new_kernel) = [], jnp.split(kernel, 3, axis=1)
    for reset_in, keep_in, new_in in zip(*projected, strict=True):
        reset, keep = jax.nn.sigmoid(reset_in + hidden @ reset_kernel), jax.nn.sigmoid(keep_in + hidden @ keep_kernel)
        hidden = (1 - keep) * jnp.tanh(new_in + reset * (hidden @ new_kernel + bias)) + keep * hidden
        states.append(hidden)
    return jnp.stack(states)


@pytest.mark.parametrize("rows", [1, 6])
def test_states_and_every_gradient_match_plain_differentiation(rows):
    rng = np.random.default_rng(0)
    kernel, bias, first, weights, *projected = (
        rng.standard_normal(shape, np.float32) for shape in [(4, 12), 4, (3, 4), *[(rows, 3, 4)] * 4]
    )

    def with_gradients(gru):
        states, back = jax.vjp(gru, kernel, bias, first, projected)
        return states, back(weights)

    with jax.default_matmul_precision("float32"):
        found, expected = jax.jit(lambda: (with_gradients(gru_states), with_gradients(by_the_equations)))()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), found, expected)
