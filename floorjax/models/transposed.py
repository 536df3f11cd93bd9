"""Streaming's kernels, stored transposed.

One row times a matrix is bound by memory, which is read quickest with each output's weights together.
"""

from typing import Any

import jax
import numpy as np


def transposed(params: Any) -> Any:
    """Each array transposed: on the host to store it, and back inside the compiled step, where `product` undoes it."""
    return jax.tree.map(np.transpose, params)


def product(inputs: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """inputs @ kernel. A lone row is multiplied from the other side. It fits a Dense's `dot_general`."""
    if inputs.size > len(kernel):
        return inputs @ kernel
    return (kernel.T @ inputs.ravel()).reshape(*inputs.shape[:-1], -1)
