import jax
import numpy as np
import pytest

from floorjax.models.products import pairwise_dots, product, weighted_sums


@pytest.mark.parametrize(
    ("ours", "equation", "shapes"),
    [
        (pairwise_dots, "btmw,btnw->btmn", [(2, 3, 4, 6), (2, 3, 5, 6)]),
        (pairwise_dots, "bmw,bnw->bmn", [(2, 4, 4), (2, 4, 4)]),
        (weighted_sums, "btmn,btnw->btmw", [(2, 3, 4, 5), (2, 3, 5, 6)]),
        (weighted_sums, "bmn,bnw->bmw", [(2, 4, 4), (2, 4, 4)]),
        (product, "bti,io->bto", [(2, 3, 4), (4, 5)]),
        (product, "bti,io->bto", [(1, 1, 4), (4, 5)]),
    ],
)
def test_a_product_and_its_gradients_are_einsums(ours, equation, shapes):
    rng = np.random.default_rng(0)
    operands = [rng.standard_normal(shape, np.float32) for shape in shapes]
    weights = rng.standard_normal(np.einsum(equation, *operands).shape, np.float32)

    def with_gradients(function):
        result, pull_back = jax.vjp(function, *operands)
        return result, *pull_back(weights)

    expected = with_gradients(lambda *both: jax.numpy.einsum(equation, *both))
    for found, wanted in zip(jax.jit(lambda: with_gradients(ours))(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
