import functools
import itertools
import shutil
import types

import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.catalogue import EXTRACTORS, build
from floorjax.extraction.extractor import encode_rows
from floorjax.extraction.frames import Frame
from floorjax.extraction.leaks import built_in, check_leaks
from floorjax.extraction.settings import ExtractOptions
from floorjax.extraction.windows import Bin, Window

torch = pytest.importorskip("torch", reason="the media extra is not installed")
transformers = pytest.importorskip("transformers", reason="the media extra is not installed")

SMALL = {"light_audio.window_ms": 1000, "light_vision.width": 56, "light_vision.height": 28, "tracks.size": 28}
SMALL |= {"omni.width": 84, "omni.height": 56, "omni.window_ms": 3000, "omni.dtype": "float32"}


@pytest.fixture(scope="module")
def options(tiny_omni):
    return ExtractOptions().changed(SMALL | {"omni.model": str(tiny_omni)})


@pytest.fixture(scope="module")
def extractor(options):
    return functools.cache(lambda name: build(name, options, "cpu"))


def noise_window(seed=0, mute=False, blank=False, still=False):
    rng, window = np.random.default_rng(seed), Window.empty(3000, 3000)
    images = rng.integers(256, size=(30, 56, 84, 3), dtype=np.uint8) * (not blank)
    frames = (Frame.from_rgb(image) for image in (itertools.repeat(images[0]) if still else images))
    for sound in rng.normal(0, 0.1 * (not mute), (15, 3200)):
        window = window.after(Bin(sound, 16_000, next(frames), next(frames), {"a": (10, 10, 40, 30)}))
    return window


def row_of(extractor, window):
    return extractor.advance([window], None)[0][0]


def flat(row):
    return {name: value["a"] if isinstance(value, dict) else value for name, value in row.items()}


def test_every_built_in_extractor_passes_the_leak_check(extractor):
    for names in (["logmel", "light_audio", "light_vision", "tracks"], ["omni"]):
        passed = check_leaks(built_in([extractor(name) for name in names]), rows=6, cuts=(2, 4))
        assert passed == [output for name in names for output in extractor(name).outputs]


@pytest.mark.parametrize("name", [name for name in EXTRACTORS if not name.endswith("_cues")])
def test_features_follow_their_media_and_not_their_batch(extractor, name):
    made = extractor(name)
    windows = [noise_window(), noise_window(mute=True), noise_window(blank=True), Window.empty(3000, 3000)]
    *rows, missing = made.advance(windows, None)[0]
    usual, muted, blanked = map(flat, rows)
    assert missing == dict.fromkeys(made.outputs)
    for output, alone in flat(row_of(made, windows[0])).items():
        assert alone.shape == made.outputs[output][1]
        np.testing.assert_allclose(usual[output], alone, atol=2e-4)
        hears, sees = (
            output not in ("vision", "tracks"),
            output in ("vision", "tracks") or (name, output) == ("omni", "state"),
        )
        assert [np.abs(other[output] - alone).max() > 1e-2 for other in (muted, blanked)] == [hears, sees]


def test_log_mel_agrees_with_transformers(extractor):
    from transformers import audio_utils

    window, filters = noise_window(), audio_utils.mel_filter_bank(257, 40, 0, 8000, 16_000)
    power = audio_utils.spectrogram(
        window.audio[-3440:], audio_utils.window_function(400), 400, 160, 512, 2, center=False, mel_filters=filters
    )
    np.testing.assert_allclose(row_of(extractor("logmel"), window)["logmel"], np.log(power.T + 1e-8), atol=1e-4)


def test_a_face_is_cropped_from_its_box_and_never_from_the_strip(extractor):
    def tracks(strip_value, elsewhere):
        pixels = np.full((180, 354, 3), 90, np.uint8)
        pixels[:, :34], pixels[:, 100:] = strip_value, elsewhere
        faces = {"edge": (-20, 45, 32, 90), "gone": (-50, 0, -10, 40), "right": (200, 45, 232, 90)}
        window = Window.empty(0, 100).after(Bin(frame=Frame.from_rgb(pixels, has_strip=True), faces=faces))
        return row_of(extractor("tracks"), window)["tracks"]

    first, second = tracks(0, 0), tracks(255, 255)
    assert list(first) == ["edge", "right"]
    np.testing.assert_array_equal(first["edge"], second["edge"])
    assert np.abs(first["right"] - second["right"]).max() > 0.1
    np.testing.assert_allclose(first["edge"][-4:], [0.05, 0.375, 0.1, 0.25])


def whole_inputs(omni, window):
    return omni.inputs([window]) | {"pixel_values_videos": omni.patches(omni.pairs(window))}


def test_omni_inputs_are_laid_out_as_its_processor_does(extractor, tiny_omni):
    """The processor cannot be built without torchvision, so its parts are called one by one."""
    from transformers.models.qwen2_5_omni.processing_qwen2_5_omni import Qwen2_5OmniProcessor as Processor
    from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

    window, tokenizer = noise_window(), transformers.AutoTokenizer.from_pretrained(tiny_omni)
    inputs = whole_inputs(extractor("omni"), window)
    marks = {
        name: getattr(tokenizer, name) for name in ("audio_token", "video_token", "audio_bos_token", "audio_eos_token")
    }
    processor = types.SimpleNamespace(video_processor=types.SimpleNamespace(merge_size=2), **marks)
    processor.get_chunked_index = functools.partial(Processor.get_chunked_index, processor)
    video = {"video_grid_thw": np.array([[3, 4, 6]]), "video_second_per_grid": [1.0]}
    clock = {"position_id_per_seconds": 25, "seconds_per_chunk": 2}
    media = Processor.replace_video_with_audio_token(processor, video, 0, {"num_audio_tokens": [75]}, 0, **clock)
    assert tokenizer.decode(inputs["input_ids"][0]).endswith(
        f"user\n<|vision_bos|>{media}<|vision_eos|>Who speaks next?"
    )
    assert all(np.array_equal(inputs[name], value) for name, value in video.items())
    padded = transformers.WhisperFeatureExtractor(128)(window.audio, sampling_rate=16_000)["input_features"]
    np.testing.assert_allclose(inputs["input_features"], padded[..., :300], atol=1e-5)

    # A still image is a pair of equal frames: (pairs, frames, patches, colours, frames again, pixels).
    images = [frame.image() for frame in window.frames[4::5]]
    stills = Qwen2VLImageProcessorPil()(images, do_resize=False, return_tensors="np")["pixel_values"]
    expected = stills.reshape(3, 2, 24, 3, 2, 196)[:, :, :, :, 0].transpose(0, 2, 3, 1, 4)
    np.testing.assert_allclose(inputs["pixel_values_videos"], expected.reshape(72, -1), atol=1e-5)


def test_omni_streams_are_the_thinkers_own_states_though_each_pair_is_encoded_once(options, tiny_omni):
    """At this size the vision encoder's windows have two lengths, as the audio encoder's have."""
    omni, rng = build("omni", options.changed({"omni.width": 140}), "cpu"), np.random.default_rng(0)
    thinker, windows, encoded = transformers.Qwen2_5OmniThinkerForConditionalGeneration, [noise_window()], []
    for images in rng.integers(256, size=(11, 2, 56, 84, 3), dtype=np.uint8):
        windows.append(windows[-1].after(Bin(rng.normal(0, 0.1, 3200), 16_000, *map(Frame.from_rgb, images))))
    omni._model.visual.register_forward_hook(lambda *given: encoded.append(len(given[2].pooler_output) // 10))
    rows, thinker = list(encode_rows([omni], windows, 4)), thinker.from_pretrained(tiny_omni)
    assert sum(encoded) == 5 * 3 + 7  # after the first second, a window has one new pair
    for window, row in zip(windows[::5], rows[::5], strict=True):
        with torch.no_grad():
            layers = thinker(**(inputs := whole_inputs(omni, window)), output_hidden_states=True).hidden_states
        ids, embedded, config = inputs["input_ids"][0], layers[0][0], thinker.config
        np.testing.assert_allclose(row["state"], torch.stack(layers[-4:])[:, 0, -1], rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(row["audio"], embedded[ids == config.audio_token_id][-25:], atol=1e-5)
        np.testing.assert_allclose(row["vision"], embedded[ids == config.video_token_id][-10:].mean(0), atol=1e-5)
    del windows, window
    assert not omni._seen


def test_omni_can_listen_without_video_and_its_query_stays_text(options):
    omni = build("omni", options.changed({"omni.video": False, "omni.query": "<|AUDIO|>?", "omni.dtype": "bfloat16"}))
    row = row_of(omni, Window.empty(3000, 0).after(Bin(np.full(3200, 0.1))))
    assert {name: value.shape for name, value in row.items()} == {"state": (4, 32), "audio": (25, 32)}


def test_a_wrong_or_incomplete_model_is_refused(options, extractor, tiny_omni, tmp_path):
    import safetensors.torch

    folder = shutil.copytree(tiny_omni, tmp_path / "omni")
    with pytest.raises(FloorjaxError, match="type qwen2_5_omni, but whisper is needed"):
        build("light_audio", options.changed({"light_audio.model": str(folder)}))
    weights = safetensors.torch.load_file(tiny_omni / "model.safetensors")
    del weights["thinker.model.norm.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    for changes, cause in (
        ({"omni.model": str(folder)}, "lacks the weights"),
        ({"omni.model": str(folder), "omni.revision": extractor("omni").settings.revision}, "files of revision"),
        ({"omni.model": str(tmp_path / "absent")}, "is not a folder"),
        ({"omni.layers": 6}, "has 5 layers"),
    ):
        with pytest.raises(FloorjaxError, match=cause):
            build("omni", options.changed(changes))
