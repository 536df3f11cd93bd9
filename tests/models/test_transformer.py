import jax
import numpy as np
import pytest

from floorjax.models.transformer import Transformer, _local_attention


@pytest.mark.parametrize(("rows", "context"), [(1, 4), (3, 4), (4, 4), (11, 4), (5, 1)])
def test_blocked_attention_is_attention_over_each_rows_own_window(rows, context):
    rng = np.random.default_rng(0)
    queries, (keys, values) = rng.normal(size=(2, rows, 6)), rng.normal(size=(2, 2, context + rows, 6))
    bias, filled = rng.normal(size=(2, context + 1)), np.arange(context + rows) >= [[0], [context - 1]]
    expected = np.zeros_like(queries)
    for sequence, row, head in np.ndindex(2, rows, 2):
        own, seen = slice(3 * head, 3 * head + 3), [x for x in range(row, row + context + 1) if filled[sequence, x]]
        scores = keys[sequence, seen, own] @ queries[sequence, row, own] / np.sqrt(3)
        weights = np.exp(scores + bias[head, row + context - np.array(seen)])
        expected[sequence, row, own] = weights @ values[sequence, seen, own] / weights.sum()
    found = jax.jit(_local_attention)(queries, keys, values, filled, bias)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_cache_gives_what_the_whole_sequence_does_long_after_it_is_full():
    model, inputs = Transformer(width=8, context=3), np.random.default_rng(0).normal(size=(2, 12, 5))
    params = jax.jit(model.init, static_argnums=3)(jax.random.key(0), inputs, model.initial_state(2), False)
    apply, state, parts = jax.jit(model.apply, static_argnums=3), model.initial_state(2), []
    for chunk in np.split(inputs, [1, 2, 7], axis=1):
        outputs, state = apply(params, chunk, state, False)
        parts.append(outputs)
    whole = apply(params, inputs, model.initial_state(2), False)[0]
    np.testing.assert_allclose(np.concatenate(parts, axis=1), whole, atol=1e-5)
