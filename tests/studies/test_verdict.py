import math

import pytest

from floorjax.stats.bootstrap import Estimate
from floorjax.studies.floor_diagnostics import read
from floorjax.studies.person_set.verdict import Evidence, decide

LOWER, HIGHER = Estimate(-2, -3, -1, 0), Estimate(2, 1, 3, 0)
UNCLEAR, UNDEFINED = Estimate(-1, -2, 0, 0), Estimate(-1, math.nan, math.nan, 500)
GO = Evidence(UNCLEAR, LOWER, UNCLEAR, UNCLEAR, {"pooled": LOWER, "removed": LOWER})


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "go"),
        ({"person_gain": UNCLEAR}, "stop"),
        ({"latency": HIGHER}, "stop"),
        ({"yield_recall": LOWER}, "stop"),
        ({"latency": LOWER, "yield_recall": HIGHER}, "go"),
        ({"person_gain": UNCLEAR, "pooled_gain": LOWER}, "reframe"),
        ({"controls": {"pooled": LOWER, "removed": UNCLEAR}}, "reframe"),
        ({"yield_recall": UNDEFINED}, None),
        ({"controls": {"pooled": UNDEFINED}}, None),
    ],
)
def test_each_rule(changes, verdict):
    assert decide(GO._replace(**changes))[0] == verdict


@pytest.mark.parametrize(
    ("evidence", "holding"),
    [
        ((HIGHER, UNCLEAR, UNCLEAR, UNCLEAR), {"only_timing"}),
        ((HIGHER, HIGHER, HIGHER, HIGHER), {"objective", "addressee"}),
        ((UNCLEAR, LOWER, HIGHER, UNCLEAR), {"nothing"}),
        ((UNCLEAR, UNDEFINED, UNCLEAR, UNCLEAR), set()),
    ],
)
def test_each_diagnostic_reading(evidence, holding):
    readings = read(dict(zip(("timing", "objective", "addressee", "addressee control"), evidence, strict=True)))
    assert {name for name, holds in readings.items() if holds} == holding
