import functools
import json

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.features.stream import StreamSpec
from floorjax.models.config import Inputs, ModelConfig
from floorjax.models.objective import param_shapes, predict, state_for
from floorjax.runs.predict import TrainedModel
from floorjax.streaming.forecaster import Forecaster
from floorjax.streaming.slots import seat
from floorjax.transforms.masked import Masked, NormStats

ROWS, EVERYONE = 40, "abcde"
KINDS = {
    "state": ("layers", (2, 3)),
    "audio": ("tokens", (4, 2)),
    "tracks": ("tracks", (5, 3)),
    "history": ("history", (10, 2)),
}
CONFIGS = {
    "people": ModelConfig(inputs=Inputs(audio="audio", tracks="tracks"), branch="person_set", width=8, branch_width=4),
    "dense": ModelConfig(inputs=Inputs(history="history"), readout="dense", width=8),
    "event": ModelConfig(readout="event", trunk="mlp", width=8),
}


@functools.cache
def built(name):
    """A random model, whose gate is open, and a forecaster that remembers three people."""
    rng, config = np.random.default_rng(0), CONFIGS[name]
    common = {"dtype": "float16", "privileged": False, "per_view": False, "origin": {}}
    specs = {
        role: StreamSpec(name=role, kind=KINDS[role][0], shape=KINDS[role][1], **common)
        for role in config.inputs.by_role()
    }
    shapes = param_shapes(config, {role: spec.shape for role, spec in specs.items()})
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.4, leaf.shape).astype(np.float32), shapes)
    norm_stats = {role: NormStats(*np.full((2, *spec.feature_shape), 0.7, np.float32)) for role, spec in specs.items()}
    model = TrainedModel(config, params, norm_stats)
    return model, Forecaster(model, specs, {"response": 0.5}, people=3)


def sequence(specs):
    """Five people pass through, two at a time, each dropping out for a row or two."""
    rng, inputs = np.random.default_rng(1), {}
    for role, spec in specs.items():
        mask = rng.random((ROWS, *spec.mask_shape)) < 0.85
        if role == "tracks":
            since_arrival = np.arange(ROWS)[:, None] - 7 * np.arange(5)
            mask &= (since_arrival >= 0) & (since_arrival < 12)
        inputs[role] = Masked(rng.normal(size=(ROWS, *spec.shape)), mask)
    return inputs


def row_of(inputs, row):
    made = {}
    for role, (values, mask) in inputs.items():
        if role == "tracks":
            made[role] = {EVERYONE[slot]: values[row, slot] for slot in np.flatnonzero(mask[row])[::-1]}
        elif role == "history":
            made[role] = [vector if seen else None for vector, seen in zip(values[row], mask[row], strict=True)]
        else:
            made[role] = values[row] if mask[row] else None
    return made


@pytest.mark.parametrize("name", CONFIGS)
def test_steps_equal_one_pass_with_nothing_compiled_or_grown(name):
    model, forecaster = built(name)
    inputs, state, decisions = sequence(forecaster.specs), forecaster.start(), []
    with jax.no_tracing():
        for row in range(ROWS):
            again, _ = forecaster.step(state, row_of(inputs, row))
            decision, state = forecaster.step(state, row_of(inputs, row))
            assert decision.line() == again.line() and len(state.seating) <= 3
            decisions.append(decision)
    assert jax.tree.map(np.shape, state.memory) == jax.tree.map(np.shape, forecaster.start().memory)

    batch = {role: Masked(values[None].astype(np.float16), mask[None]) for role, (values, mask) in inputs.items()}
    whole = predict(
        model.config, model.params, model.norm_stats, batch, state_for(model.config, batch), np.ones(1, bool)
    )
    exists, dense, incidence = jax.device_get(whole[0])
    assert [decision.valid for decision in decisions] == exists[0].tolist() and not exists.all()
    for row, decision in enumerate(decisions):
        line = json.loads(decision.line())
        assert line["time_ms"] == 200 * (row + 1) and line["yield_fires"] is None
        if not decision.valid:
            assert {line[key] for key in ("response", "yield", "dense", "response_fires")} == {None}
            continue
        wearer = None if dense is None else dense[0, row, :, 1]
        scores = (wearer.max(), 1 - wearer.min()) if incidence is None else incidence[0, row, :, -1]
        np.testing.assert_allclose([line["response"], line["yield"]], scores, atol=1e-5)
        assert line["response_fires"] == (scores[0] >= 0.5)
        assert line["dense"] is None if dense is None else np.allclose(line["dense"], dense[0, row], rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"vision": None}, "needs the streams audio, state, tracks"),
        ({"state": np.zeros(6)}, r"shape \(2, 3\)"),
        ({"state": [[1, 2, 3], [4]]}, "uneven"),
        ({"state": [["1"] * 3] * 2}, "must be numbers"),
        ({"state": np.full((2, 3), 1e9)}, "not finite as float16"),
        ({"tracks": np.zeros((5, 3))}, "must map each person"),
        ({"tracks": dict.fromkeys(EVERYONE, np.zeros(3))}, "5 people are in view at once"),
    ],
)
def test_bad_rows_are_refused(change, cause):
    forecaster = built("people")[1]
    with pytest.raises(FloorjaxError, match=cause):
        forecaster.step(forecaster.start(), {"state": None, "audio": None, "tracks": None} | change)


@pytest.mark.parametrize("choice", [{"recall": 0.75}, {"timing": "before"}])
def test_a_threshold_that_is_never_saved_is_refused(choice):
    with pytest.raises(FloorjaxError, match=r"recall 0\.7, 0\.8, 0\.9 and timing pre, post"):
        Forecaster.of_run("RUN", **choice)


@given(st.lists(st.lists(st.sampled_from("abcdefg"), max_size=3, unique=True), max_size=20))
def test_the_people_seen_last_keep_slots_of_their_own(rows):
    seating, last_seen = {}, {}
    for row, in_view in enumerate(rows):
        before, (seating, reused) = seating, seat(seating, in_view, 3)
        last_seen |= dict.fromkeys(in_view, row)
        assert sorted(seating.values()) == list(range(min(3, len(last_seen)))) and set(in_view) <= set(seating)
        assert all(seating.get(person, slot) == slot for person, slot in before.items())
        assert sorted(reused) == sorted(slot for person, slot in before.items() if person not in seating)
        assert all(last_seen[gone] <= last_seen[kept] for gone in set(before) - set(seating) for kept in seating)
