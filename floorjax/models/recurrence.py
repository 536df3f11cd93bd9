"""A GRU's loop over time. Each turn of a loop has a fixed cost, so its gradient keeps all that it can outside."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from floorjax.models.products import product

Gates = Sequence[jax.Array]  # reset, keep and new, each (..., width)


def _cell(hidden: jax.Array, recurrent: Gates, projected: Gates) -> jax.Array:
    """Elementwise: each unit reads only its own place in every argument."""
    reset, keep = (jax.nn.sigmoid(projected[gate] + recurrent[gate]) for gate in range(2))
    candidate = jnp.tanh(projected[2] + reset * recurrent[2])
    return candidate + keep * (hidden - candidate)


def _recurrent(hidden: jax.Array, kernel: jax.Array, bias: jax.Array, times: Callable = product) -> Gates:
    reset, keep, new = jnp.split(times(hidden, kernel), 3, axis=-1)
    return [reset, keep, new + bias]


@jax.custom_vjp
def gru_states(kernel: jax.Array, bias: jax.Array, first: jax.Array, projected: Gates) -> jax.Array:
    """The state after each row, (time, batch, width), from the `first` (batch, width) and the projected inputs."""
    times = product if len(projected[0]) == 1 else jnp.matmul  # in a loop, it would transpose the kernel at each turn

    def step(hidden: jax.Array, row: Gates) -> tuple[jax.Array, jax.Array]:
        hidden = _cell(hidden, _recurrent(hidden, kernel, bias, times), row)
        return hidden, hidden

    return jax.lax.scan(step, first, projected)[1]


def _forward(kernel: jax.Array, bias: jax.Array, first: jax.Array, projected: Gates) -> tuple[jax.Array, tuple]:
    states = gru_states(kernel, bias, first, projected)
    return states, (kernel, bias, jnp.concatenate([first[None], states[:-1]]), projected)


def _backward(saved: tuple, gradient: jax.Array) -> tuple:
    """The cell's slopes are taken for all rows at once, which leaves a linear recurrence with one product a row."""
    kernel, bias, before, projected = saved
    recurrent, to_weights = jax.vjp(lambda *weights: _recurrent(before, *weights), kernel, bias)
    by_hidden, by_recurrent, by_projected = jax.vjp(_cell, before, recurrent, projected)[1](jnp.ones_like(before))
    transposed = kernel.T

    def step(later: jax.Array, row: tuple) -> tuple[jax.Array, jax.Array]:
        own, direct, gates = row
        total = later + own
        return total * direct + (total[:, None] * gates).reshape(len(total), -1) @ transposed, total

    rows = gradient, by_hidden, jnp.stack(by_recurrent, axis=2)
    to_first, totals = jax.lax.scan(step, jnp.zeros_like(before[0]), rows, reverse=True)
    return *to_weights([totals * slope for slope in by_recurrent]), to_first, [totals * slope for slope in by_projected]


gru_states.defvjp(_forward, _backward)
