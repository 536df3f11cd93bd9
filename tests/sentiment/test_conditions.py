import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.sentiment.alignment import equal_windows, resampled, shifted_sources
from floorjax.sentiment.conditions import corruptions, training_blocks
from floorjax.sentiment.config import Stress
from floorjax.sentiment.files import FeatureFile
from floorjax.transforms.masked import Masked


@pytest.fixture
def clips(documents, saved):
    return FeatureFile(saved(documents[0])).clips("train", labelled=True)


def test_each_corruption_is_one_fixed_block_of_its_rate_in_its_modalities(clips):
    conditions = corruptions(clips, Stress())
    np.testing.assert_equal(conditions, corruptions(clips, Stress()))
    assert len(conditions) == 15
    for kind, affected in {"text": [0], "audio": [1], "vision": [2], "audio+vision": [1, 2], "all": [0, 1, 2]}.items():
        for percent in (10, 20, 30):
            dropped = conditions[f"{kind} {percent}%"].dropped
            block = dropped[..., affected[0]]
            assert list(np.flatnonzero(dropped.any(axis=(0, 1)))) == affected and not (block & ~clips.inside).any()
            assert (np.abs(block.sum(axis=1) - clips.lengths * percent / 100) < 1).all()
            assert (np.diff(block, prepend=False, append=False).sum(axis=1) <= 2).all()


def test_training_blocks_are_of_all_five_types_and_can_be_turned_off(clips):
    many, rng = clips.take(np.arange(600) % len(clips)), np.random.default_rng(0)
    dropped = training_blocks(rng, many, 0.4)
    assert len({tuple(kind) for kind in dropped.any(axis=1) if kind.any()}) == 5
    assert dropped.any(axis=2).sum() / many.lengths.sum() == pytest.approx(0.2, abs=0.02)
    assert not training_blocks(rng, many, 0).any()


def test_a_shift_rolls_the_words_and_leaves_cls_sep_and_padding(clips):
    for sources, length in zip(shifted_sources(clips, 3), clips.lengths, strict=True):
        assert list(sources) == [0, *np.roll(np.arange(1, length - 1), 3), *range(length - 1, 12)]


@pytest.mark.parametrize(
    ("frames", "windows", "means"),
    [
        ([1, 3, 5, 7, 9, 11], 3, [2, 6, 10]),
        ([1, 3, 5], 2, [2, 4]),
        ([1, 3], 4, [1, 1, 3, 3]),
        ([1, -np.inf, 0, 0, 0, 7], 3, [1, np.nan, 7]),
        ([], 2, [np.nan, np.nan]),
    ],
)
def test_equal_windows_average_their_observed_frames(frames, windows, means):
    values = np.array(frames, float)[:, None]
    found = equal_windows(Masked(values, values[:, 0] != 0), windows)
    np.testing.assert_equal(found, (np.array(means)[:, None], ~np.isnan(means)))


def test_words_of_equal_length_resample_to_the_aligned_clips_in_any_order(documents, clips, saved):
    aligned = documents[0]["train"]
    frames = {name: aligned[name][::-1, 1:].repeat(4, axis=1) for name in ("audio", "vision")}
    lengths = {f"{name}_lengths": 4 * (clips.lengths[::-1] - 2) for name in frames}
    found = resampled(clips, FeatureFile(saved({"train": {"id": aligned["id"][::-1]} | frames | lengths})), "train")
    for name in frames:
        (values, mask), expected = found.streams[name], clips.streams[name]
        np.testing.assert_array_equal(mask, expected.mask)
        np.testing.assert_allclose(values[mask], np.where(np.isinf(expected.values), np.nan, expected.values)[mask])


def test_a_wrong_unaligned_file_is_refused(documents, clips, saved):
    with pytest.raises(FloorjaxError, match="no unaligned file"):
        resampled(clips, FeatureFile(saved(documents[0])), "train")
    documents[1]["train"]["id"][3] = "other"
    with pytest.raises(FloorjaxError, match="lacks, or repeats, the clips simulated-train-0"):
        resampled(clips, FeatureFile(saved(documents[1])), "train")
