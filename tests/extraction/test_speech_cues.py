import numpy as np
import onnxruntime
import pytest

from benchmarks.sensors import headset_recordings, rows_of
from floorjax.base.errors import FloorjaxError
from floorjax.corpora.rttm import read_rttm
from floorjax.extraction.catalogue import build
from floorjax.extraction.cues.silero import Silero
from floorjax.extraction.cues.speech import EVIDENCE
from floorjax.extraction.decoding import Media, Wearer, whole_file
from floorjax.extraction.settings import ExtractOptions
from floorjax.extraction.sound import resample
from floorjax.extraction.windows import Bin
from floorjax.timeline import intervals

pytestmark = pytest.mark.usefixtures("models")
WORN = Wearer()


def samples_of(path):
    bins = list(Media(whole_file(path)).bins())
    return resample(np.concatenate([each.audio for each in bins]), bins[0].rate)


def cues(samples, wearer=WORN, output="speech"):
    """(50 ms steps, features) for 16 kHz samples."""
    bins = (wearer.of_row(Bin(x), row) for row, x in enumerate(samples.reshape(-1, 3200, *samples.shape[1:])))
    rows = rows_of(build("speech_cues", ExtractOptions().with_wearer(wearer.mode)), bins)
    return np.concatenate([row[output] for row in rows])


def spoken(speech, steps):
    return intervals.share(speech, steps, 50) >= 0.5


@pytest.fixture(scope="module")
def call(shared_data):
    """40 s of a call, one person a channel, each with peaks at about full scale."""
    samples = samples_of(shared_data / "calls/SNG0480.flac")[: 40 * 16_000]
    return samples / np.abs(samples).max(axis=0)


@pytest.fixture(scope="module")
def headset(shared_data):
    return samples_of(shared_data / "ami_headsets/MEO015.flac")


def test_the_network_is_sileros_own(call, models):
    frames = call[32_000 : 32_000 + 60 * 576].T.reshape(2, 60, 576).astype(np.float32)
    session, state, expected = onnxruntime.InferenceSession(models / "silero_vad.onnx"), Silero.initial_state(2), []
    for frame in frames.swapaxes(0, 1):
        voice, state = session.run(None, {"input": frame, "state": state, "sr": np.array(16_000)})
        expected.append(voice)
    voices, last_state = Silero()(frames, Silero.initial_state(2))
    np.testing.assert_allclose(voices, np.hstack(expected), atol=1e-4)
    np.testing.assert_allclose(last_state, state, atol=1e-3)
    assert np.ptp(voices) > 0.9


def test_each_channel_is_its_speakers(shared_data, call):
    heard = cues(call, Wearer(channel=2)) > 0.5
    recording = next(each for each in read_rttm(shared_data / "calls").recordings if each.name == "SNG0480")
    for side, person in enumerate("BA"):
        truth = spoken(recording.speech[person], len(heard))
        assert heard[truth, side].mean() > 0.6 and heard[~truth, side].mean() < 0.02


def test_crosstalk_between_channels_is_not_speech(call):
    clean = cues(call, Wearer(channel=1))[200:] > 0.5
    leaky = cues(call + 0.03 * call[:, ::-1], Wearer(channel=1))[200:] > 0.5
    assert leaky[~clean & clean[:, ::-1]].mean() < 0.1 and leaky[clean].mean() > 0.9


def test_a_worn_microphone_hears_its_wearer_at_any_gain(shared_data, headset):
    heard = cues(headset)
    recording = next(each for each in headset_recordings(shared_data / "ami_headsets") if each.name == "MEO015")
    truth = spoken(recording.speech["MEO015"], len(heard))
    assert (heard[truth, 0] > 0.5).mean() > 0.75 and (heard[~truth, 0] > 0.5).mean() < 0.03
    for gain in (0.01, 3):
        assert np.abs(cues(gain * headset) - heard).mean() < 0.005


def test_a_wearer_who_has_never_spoken_is_not_the_loudest_other(headset):
    heard = cues(np.tile(headset[9 * 16_000 : 34 * 16_000], (7, 1))) > 0.5
    assert heard[:, 0].mean() < 0.02 and heard[:, 1].mean() > 0.4


def test_a_wearer_is_remembered_through_minutes_of_silence(call):
    wearer, other = call.T
    noise = np.random.default_rng(0).normal(0, 1e-3, 6 * len(other))
    heard = cues(np.concatenate([wearer, *[0.15 * other] * 4, wearer]) + noise).reshape(6, -1, 2) > 0.5
    own, others = (cues(call, Wearer(channel=1)) > 0.5).T
    assert heard[4, others, 0].mean() < 0.1 and heard[4, others, 1].mean() > 0.8
    assert heard[5, own, 0].mean() > 0.85


def test_known_speech_is_passed_on_and_leaves_the_others_unknown(call):
    heard = cues(call.mean(axis=1), Wearer(speech=np.array([[1025, 9000]])))
    np.testing.assert_array_equal(heard[:, 0], np.r_[[0] * 20, 0.5, [1] * 159, [0] * 620])
    assert (heard[21:180, 1] == np.float32(0.2)).all() and heard[180:, 1].mean() > 0.4


@pytest.mark.parametrize("mode", ["worn", "channel", "known"])
def test_no_way_of_naming_the_wearer_looks_ahead(call, mode):
    def evidence(samples, speech):
        wearer = {"worn": WORN, "channel": Wearer(channel=1), "known": Wearer(speech=np.array(speech))}[mode]
        return cues(samples, wearer, "audio")

    before, cut = evidence(call[:96_000], [[500, 3400]]), 17 * 3200
    after = evidence(np.concatenate([call[:cut], 5 * call[-96_000 + cut :]]), [[500, 5000]])
    np.testing.assert_array_equal(before[: 17 * 4], after[: 17 * 4])
    assert np.abs(before[17 * 4] - after[17 * 4]).max() > 0.01


def test_an_arrays_differences_are_stored():
    rng = np.random.default_rng(0)
    near = rng.normal(0, 0.1, (3200, 1)) * [1, 0.1]
    named = dict(zip(EVIDENCE, cues(near, output="audio").T, strict=True))
    np.testing.assert_allclose(named["channel_1_level"] - named["channel_2_level"], 2, atol=1e-4)
    assert not named["channel_3_level"].any()
    # Of four unrelated channels' power, their mean keeps a quarter.
    diffuse = cues(rng.normal(0, 0.1, (3200, 4)), output="audio")[:, EVIDENCE.index("channel_mismatch")]
    np.testing.assert_allclose(diffuse, 0.75, atol=0.04)


def test_digital_silence_is_no_speech():
    assert not cues(np.zeros(32_000)).any()


def test_channels_that_cannot_tell_the_wearer_are_refused(call):
    with pytest.raises(FloorjaxError, match="has only 1"):
        cues(call[:, :1], Wearer(channel=1))
    with pytest.raises(FloorjaxError, match="same sound as the rest"):
        cues(call[:, [0, 0]], Wearer(channel=1))
