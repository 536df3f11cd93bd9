"""Hypothesis strategies that damage a good document in one place."""

import copy

from hypothesis import strategies as st

ODD_VALUES = [None, True, -1, 0, 2.5, 10**30, float("nan"), float("inf"), "", "7", "../é", [], {}, [[1]], {"a": 1}]


def _places(node, path=()):
    yield path
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield from _places(child, (*path, key))


@st.composite
def mutated(draw, document):
    """One value, at any depth, is replaced or removed."""
    holder = root = [copy.deepcopy(document)]
    *parents, last = draw(st.sampled_from(list(_places(root))[1:]))
    for key in parents:
        holder = holder[key]
    if parents and draw(st.integers(0, 4)) == 0:
        del holder[last]
    else:
        holder[last] = draw(st.sampled_from(ODD_VALUES))
    return root[0]
