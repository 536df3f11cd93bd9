"""Matrix products, arranged as XLA runs them quickest on a CPU; docs/performance.md has what each gains."""

from typing import Any

import jax
import numpy as np


def transposed(params: Any) -> Any:
    """Each array transposed: on the host to store it, and back inside the compiled step, where `product` undoes it.

    One row times a matrix is bound by memory, which is read quickest with each output's weights together.
    """
    return jax.tree.map(np.transpose, params)


def product(inputs: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """inputs @ kernel. A lone row is multiplied from the other side. It fits a Dense's `dot_general`."""
    rows = inputs.reshape(-1, len(kernel))  # with more axes, the kernel's gradient would first copy them
    return (rows @ kernel if len(rows) > 1 else kernel.T @ rows[0]).reshape(*inputs.shape[:-1], -1)


def transposed_copy(matrices: jax.Array) -> jax.Array:
    """The transposes, really moved in memory on a CPU, whose fast kernels take no transposed left operand."""
    if jax.default_backend() != "cpu":
        return matrices.mT
    return jax.lax.optimization_barrier(matrices.mT.ravel()).reshape(matrices.mT.shape)


@jax.custom_vjp
def pairwise_dots(left: jax.Array, right: jax.Array) -> jax.Array:
    """(..., m, n) from (..., m, width) and (..., n, width), for many small sets."""
    return left @ right.mT


@jax.custom_vjp
def weighted_sums(weights: jax.Array, values: jax.Array) -> jax.Array:
    """(..., m, width) from weights (..., m, n) and values (..., n, width), for many small sets."""
    return weights @ values


pairwise_dots.defvjp(
    lambda left, right: (left @ right.mT, (left, right)),
    lambda saved, gradient: (gradient @ saved[1], transposed_copy(gradient) @ saved[0]),
)
weighted_sums.defvjp(
    lambda weights, values: (weights @ values, (weights, values)),
    lambda saved, gradient: (gradient @ saved[1].mT, transposed_copy(saved[0]) @ gradient),
)
