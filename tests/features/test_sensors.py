import dataclasses

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from floorjax.features import oracle
from floorjax.features.face_sensor import sensed_faces
from floorjax.features.sensor_noise import SensorNoise, smooth_noise
from floorjax.features.speech_sensor import sensed_speech
from tests.helpers import meeting

MEASURED = SensorNoise(speech=1, speaking=1, facing=1, field_of_view=120)


def sensed(recording, noise):
    view, rng = recording.views[0], np.random.default_rng(0)
    faces, in_view = sensed_faces(view, range(recording.rows), noise, rng)
    return sensed_speech(oracle.activity_tokens(view).values, noise, rng), faces, in_view


@pytest.mark.parametrize("mixed", [False, True])
def test_with_no_noise_the_sensors_are_the_oracle(mixed):
    recording = meeting("m", seconds=1200 if mixed else 60)
    speech, faces, in_view = sensed(recording, SensorNoise(mixed=mixed))
    np.testing.assert_array_equal(speech, oracle.activity_tokens(recording.views[0]).values)
    np.testing.assert_allclose(faces, oracle.person_activity(recording.views[0], 3).values[..., :2], atol=1e-6)
    assert in_view.all()


@pytest.mark.parametrize("noise", [MEASURED, MEASURED.changed({"mixed": True})])
@pytest.mark.parametrize("cut", [37, 1550])
def test_no_simulated_sensor_reads_the_future(noise, cut):
    recording, other = meeting("m", seconds=400), meeting("m", seconds=400, seed=1)

    def spliced(own, later):
        past = [each._replace(end=min(each.end, cut * 200)) for each in own if each.start < cut * 200]
        return (*past, *(each for each in later if each.start >= cut * 200))

    future = {field: spliced(getattr(recording, field), getattr(other, field)) for field in ("utterances", "gaze")}
    for before, after in zip(
        sensed(recording, noise), sensed(dataclasses.replace(recording, **future), noise), strict=True
    ):
        np.testing.assert_array_equal(before[:cut], after[:cut])
        assert before.dtype == bool or not np.array_equal(before, after)


def test_errors_grow_with_the_level_and_a_narrow_camera_sees_fewer():
    recording = meeting("m", seconds=1500)
    exact, figures = sensed(recording, SensorNoise()), []
    for level, degrees in ((0.5, 180), (1, 120), (2, 80)):
        noise = SensorNoise(speech=level, speaking=level, facing=level, field_of_view=degrees)
        speech, faces, in_view = sensed(recording, noise)
        aucs = [roc_auc_score(exact[1][in_view][:, cue] >= 0.5, faces[in_view][:, cue]) for cue in range(2)]
        figures.append([speech[exact[0] == 1].mean(), *aucs, in_view.mean()])
    assert (np.diff(figures, axis=0) < 0).all() and np.min(figures) > 0.4


def test_smooth_noise_is_standard_from_its_first_step():
    noise = smooth_noise(np.random.default_rng(0), (30, 20_000), steps=8)
    np.testing.assert_allclose(noise.std(axis=1), 1, atol=0.03)
    assert np.mean(noise[10] * noise[18]) == pytest.approx(np.exp(-1), abs=0.03)
