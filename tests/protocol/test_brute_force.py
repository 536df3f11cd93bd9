"""The brute-force path as the oracle of find_events, and its own check against the protocol's examples."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorjax.protocol.brute_force import Derived, derive
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol
from floorjax.timeline.recording import GROUP
from tests.helpers import conversation

TARGETS = [None, (), ("W",), ("C",), ("W", "C"), (GROUP,), (GROUP, "W")]


@st.composite
def conversations(draw):
    """Coarse grids make edges coincide, and the nudges put them a millisecond to either side."""
    grid = draw(st.sampled_from([1, 50, 100, 200]))
    nudge = st.sampled_from([0, 0, 0, 0, 1, -1])

    def times(low, high):
        return st.builds(lambda step, off: max(1, step * grid + off), st.integers(low // grid, high // grid), nudge)

    turn = st.tuples(st.sampled_from("WWBCD"), times(0, 9000), times(0, 1800), st.sampled_from(TARGETS))
    turns = draw(st.lists(turn, min_size=6, max_size=16))
    edges = sorted({draw(st.sampled_from([0, 130])), 10_000, *draw(st.lists(times(500, 9500), max_size=3))})
    spans = [span for index, span in enumerate(itertools.pairwise(edges)) if index != 1 or draw(st.booleans())]
    return conversation(*((who, start, start + length, to) for who, start, length, to in turns), spans=spans).views[0]


@settings(max_examples=300)
@given(conversations(), st.sampled_from([0, 200, 200, 450]), st.integers(0, 10_000))
def test_find_events_agrees_with_brute_force(view, bridge, cut):
    for timing in ("pre", "post"):
        events = find_events(view, timing, Protocol(bridge_below_ms=bridge))
        listed = [Derived(*(getattr(event, field) for field in Derived._fields)) for event in events]
        assert listed == sorted([*derive(view, timing, bridge, 0, cut), *derive(view, timing, bridge, cut, 10_001)])


@pytest.mark.parametrize(
    ("speech", "end", "pre", "post"),
    [
        ([("B", 1000, 3050), ("W", 3500, 5000)], 10_000, [(14, "response", 3)], [(15, "response", 2)]),
        (
            [("B", 1000, 3050), ("C", 3300, 3450), ("W", 3500, 5000)],
            10_000,
            [(14, "handover", 2), (16, "response", 1)],
            [(15, "handover", 1), "wearer_changed"],
        ),
        (
            [("B", 1000, 3000), ("B", 3150, 4000), ("B", 4600, 6000)],
            7000,
            [(19, "resume", 4), (29, "censored", 5)],
            [(20, "resume", 3), (30, "censored", 4)],
        ),
        (
            [("W", 1000, 4300), ("B", 3100, 6000)],
            10_000,
            [(29, "timeout", 10), (14, "yield", 7)],
            [(30, "timeout", 10), (15, "yield", 6)],
        ),
    ],
)
def test_the_protocols_examples(speech, end, pre, post):
    view = conversation(*speech, duration=end).views[0]
    for timing, expected in (("pre", pre), ("post", post)):
        found = derive(view, timing, 200, 0, end)
        assert [each.excluded or (each.source_row, each.outcome, each.bin) for each in found] == expected
