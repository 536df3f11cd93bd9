"""A matrix product in bfloat16. Its gradient suits CPUs with bfloat16 instructions; see docs/performance.md."""

import functools
import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from floorjax.models.products import transposed_copy


@functools.cache
def has_bfloat16() -> bool:
    """Whether the device multiplies bfloat16 itself. Elsewhere it is emulated, which is slower than float32."""
    device, cpu_info = jax.local_devices()[0], Path("/proc/cpuinfo")
    if device.platform == "cpu":
        return cpu_info.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpu_info.read_text().split())
    return not re.match(r"[0-7]\.", getattr(device, "compute_capability", ""))  # NVIDIA's before Ampere do not


def bf16_matmul(inputs: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """inputs @ kernel, rounded to bfloat16 and summed in float32, gradients too. It fits a Dense's `dot_general`."""
    return _bf16_matmul(inputs.reshape(-1, len(kernel)).astype(jnp.float32), kernel).reshape(*inputs.shape[:-1], -1)


@jax.custom_vjp
def _bf16_matmul(rows: jax.Array, kernel: jax.Array) -> jax.Array:
    return _forward(rows, kernel)[0]


def _dot(left: jax.Array, right: jax.Array) -> jax.Array:
    return jnp.dot(left, right, preferred_element_type=jnp.float32)


def _forward(rows: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    rounded = rows.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return _dot(*rounded), rounded


def _backward(rounded: tuple[jax.Array, jax.Array], gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    (rows, kernel), gradient = rounded, gradient.astype(jnp.bfloat16)
    by_rows = _dot(gradient, transposed_copy(kernel))
    if kernel.size < rows.size:  # then the result is cheaper to transpose than the rows
        return by_rows, jax.lax.optimization_barrier(_dot(transposed_copy(gradient), rows)).T
    return by_rows, _dot(transposed_copy(rows), gradient)


_bf16_matmul.defvjp(_forward, _backward)
