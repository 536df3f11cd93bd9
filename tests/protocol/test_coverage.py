import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from floorjax.timeline import intervals

TIMES = st.integers(-20, 90)


@given(st.lists(st.tuples(TIMES, TIMES), max_size=6), st.integers(1, 10), st.integers(0, 8))
def test_coverage_counts_the_milliseconds_of_each_step(pairs, step_ms, steps):
    tape = np.array([any(start <= time < end for start, end in pairs) for time in range(steps * step_ms)], int)
    found = intervals.coverage(intervals.union(pairs), step_ms, steps)
    assert found.tolist() == tape.reshape(steps, step_ms).sum(axis=1).tolist()
