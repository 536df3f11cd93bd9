import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.models.parts import parts_of
from floorjax.runs.config import RunConfig


def test_flags_reach_fields_by_any_unique_end_of_their_path():
    config = RunConfig().changed({"epochs": "3", "model.width": "7", "modalities": "audio, tracks"})
    assert (config.optimiser.epochs, config.model.width, config.masking.modalities) == (3, 7, ("audio", "tracks"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"epoch": "3"}, "did you mean 'epochs'"),
        ({"epochs": "0"}, "greater than or equal to 1"),
        ({"learning_rate": "nan"}, "finite"),
        ({"trunk": "bigru"}, "reads the future"),
        ({"branch": "person_set"}, "inputs.tracks must name a stream"),
    ],
)
def test_a_bad_override_names_its_cause(changes, cause):
    with pytest.raises(FloorjaxError, match=cause):
        parts_of(RunConfig().changed(changes).model)
