import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax.transforms.blocks import draw_blocks


def stretches(row):
    return "".join("x" if on else " " for on in row).split()


@given(st.integers(0, 2**32), st.integers(1, 40), st.floats(0, 1), st.floats(0, 1), st.integers(1, 50))
def test_blocks_cover_the_share_of_the_valid_positions_in_few_stretches(seed, time, density, share, blocks):
    rng = np.random.default_rng(seed)
    valid = rng.random((2, 3, time)) < density
    drawn = draw_blocks(rng, valid, share, blocks)
    assert not (drawn & ~valid).any()
    for row, allowed in zip(drawn.reshape(-1, time), valid.reshape(-1, time), strict=True):
        assert math.floor(share * allowed.sum()) <= row.sum() <= math.ceil(share * allowed.sum())
        assert len(stretches(row[allowed])) <= blocks


def test_each_sequence_can_have_its_own_share_and_number_of_blocks():
    drawn = draw_blocks(np.random.default_rng(0), np.ones((4, 1000), bool), [0, 0.1, 0.09, 1], [2, 1, 3, 2])
    assert [[len(run) for run in stretches(row)] for row in drawn] == [[], [100], [30, 30, 30], [1000]]


def test_short_sequences_lose_the_share_on_average_and_every_start_is_as_likely():
    rng = np.random.default_rng(0)
    assert draw_blocks(rng, np.ones((20_000, 4), bool), 0.1).mean() == pytest.approx(0.1, abs=0.004)
    starts = draw_blocks(rng, np.ones((16_000, 10), bool), 0.3).argmax(axis=1)
    np.testing.assert_allclose(np.bincount(starts), np.full(8, 2000), rtol=0.08)


def test_the_generator_alone_decides_the_draw():
    first, again, other = (draw_blocks(np.random.default_rng(s), np.ones((9, 50), bool), 0.2) for s in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(("share", "blocks"), [(30, 1), (-0.1, 1), (np.nan, 1), (0.3, 0)])
def test_impossible_requests_are_refused(share, blocks):
    with pytest.raises(ValueError, match="share must lie"):
        draw_blocks(np.random.default_rng(0), np.ones((2, 5), bool), share, blocks)
