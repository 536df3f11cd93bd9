import math

import pytest

from floorjax.stats.bootstrap import Estimate
from floorjax.studies.config import VerdictRules
from floorjax.studies.floor_diagnostics import read
from floorjax.studies.person_set.verdict import Evidence, decide


def around(value, margin):
    return Estimate(value, value - margin, value + margin, 0)


LOWER, HIGHER, NIL, UNCLEAR = around(-0.1, 0.05), around(0.1, 0.05), around(0, 0.01), around(-0.01, 0.1)
UNDEFINED = Estimate(-1, math.nan, math.nan, 500)
GO = Evidence(NIL, LOWER, around(0, 50), NIL, NIL, {"pooled": LOWER, "removed": LOWER}, base_rate=0.2, score_change=0.1)


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "go"),
        ({"latency": around(-400, 100), "yield_recall": HIGHER, "response_ap": HIGHER}, "go"),
        ({"latency": around(150, 20), "yield_recall": around(-0.04, 0.01)}, "go"),  # credible, but inside the margins
        ({"latency": around(400, 100)}, "stop"),
        ({"yield_recall": LOWER}, "stop"),
        ({"response_ap": around(-0.03, 0.01)}, "stop"),  # it classifies addressees, and forecasts worse
        ({"latency": around(400, 500)}, "reframe"),
        ({"yield_recall": around(-0.25, 0.3)}, "reframe"),
        ({"response_ap": around(-0.03, 0.04)}, "reframe"),
        ({"person_gain": UNCLEAR, "pooled_gain": LOWER}, "reframe"),
        ({"controls": {"pooled": LOWER, "removed": UNCLEAR}}, "reframe"),
        ({"person_gain": around(0, 0.049)}, "stop"),
        ({"person_gain": around(0, 0.051)}, "inconclusive"),
        ({"person_gain": NIL, "pooled_gain": UNCLEAR}, "inconclusive"),
        ({"person_gain": NIL, "score_change": 0.001}, "inconclusive"),
        ({"yield_recall": UNDEFINED}, None),
        ({"controls": {"pooled": UNDEFINED}}, None),
    ],
)
def test_each_rule(changes, verdict):
    assert decide(GO._replace(**changes), VerdictRules())[0] == verdict


def test_the_margins_are_settings():
    late = GO._replace(latency=around(400, 100))
    assert decide(late, VerdictRules(latency_margin_ms=500))[0] == "go"
    assert decide(GO._replace(person_gain=around(0, 0.051)), VerdictRules(useful_gain=0.5))[0] == "stop"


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
