import jax
import numpy as np
import pytest

from floorjax.models.bfloat16 import bf16_matmul


@pytest.mark.parametrize("rows", [3, 40])  # each of the two ways to the kernel's gradient
def test_the_half_product_and_its_gradients_are_exact_on_small_integers(rows):
    rng = np.random.default_rng(0)
    inputs, kernel, weights = (rng.integers(-8, 8, size).astype("f") for size in ((2, rows, 6), (6, 9), (2, rows, 9)))
    ours, plain = (
        jax.jit(jax.value_and_grad(lambda x, k, product=product: (product(x, k) * weights).sum(), (0, 1)))(
            inputs, kernel
        )
        for product in (bf16_matmul, jax.numpy.matmul)
    )
    jax.tree.map(np.testing.assert_array_equal, ours, plain)
    assert plain[0] == (inputs @ kernel * weights).sum()
