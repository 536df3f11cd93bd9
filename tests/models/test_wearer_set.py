import jax
import numpy as np
import pytest

from floorjax.models.config import Inputs, ModelConfig
from floorjax.models.floor import BRANCH, FloorModel
from floorjax.models.objective import initial_params, state_for
from floorjax.transforms.masked import Masked

BASE = ModelConfig(inputs=Inputs(audio="audio"), width=8, branch_width=8)
PEOPLE = BASE.changed({"branch": "person_set", "tracks": "tracks"})


@pytest.fixture(scope="module")
def model(bench):
    return bench(PEOPLE)


def test_with_the_gate_at_zero_the_logits_are_those_of_the_base(bench, model):
    base = bench(BASE)
    params = base.params | {BRANCH: initial_params(PEOPLE, model.shapes, 0)[BRANCH]}
    inputs = base.inputs | {"tracks": model.inputs["tracks"]}
    theirs, _ = jax.jit(FloorModel(BASE).apply)({"params": base.params}, base.inputs, state_for(BASE, base.inputs))
    ours, _ = jax.jit(FloorModel(PEOPLE).apply)({"params": params}, inputs, state_for(PEOPLE, inputs))
    for head, logits in theirs.items():
        np.testing.assert_array_equal(ours[head], logits)


def test_slot_order_does_not_matter_but_the_people_do(model):
    values, mask = model.inputs["tracks"]
    np.testing.assert_allclose(model(tracks=Masked(values[:, :, [2, 0, 1]], mask[:, :, [2, 0, 1]])), model(), atol=1e-5)
    assert np.abs(model(tracks=Masked(values[:, :, [0, 0, 2]], mask)) - model()).max() > 1e-3


@pytest.mark.parametrize("people", [0, 1, 3])
def test_padding_slots_change_nothing_even_if_they_hold_nan(model, people):
    values, mask = model.inputs["tracks"]
    few = Masked(values, mask & (np.arange(3) < people))
    padding = [(0, 0), (0, 0), (4, 2)]
    many = Masked(np.pad(values, [*padding, (0, 0)], constant_values=np.nan), np.pad(few.mask, padding))
    assert np.isfinite(model(tracks=few)).all()
    np.testing.assert_allclose(model(tracks=many), model(tracks=few), atol=1e-5)


def test_a_person_outlasts_a_missing_frame_but_not_a_long_absence(model):
    values, mask = model.inputs["tracks"]
    nobody = np.zeros_like(mask)
    glimpse = nobody.copy()
    glimpse[:, 2, 0] = True
    felt = np.abs(model(tracks=Masked(values, glimpse)) - model(tracks=Masked(values, nobody))).max(axis=(0, 2)) > 1e-6
    assert np.flatnonzero(felt).tolist() == [2, 3, 4, 5, 6]
