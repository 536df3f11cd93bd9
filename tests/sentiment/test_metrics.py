import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from floorjax.sentiment.clips import Clips
from floorjax.sentiment.conditions import CLEAN, MISSING_TYPES, missing_name
from floorjax.sentiment.config import StudyConfig
from floorjax.sentiment.metrics import clip_metrics
from floorjax.sentiment.scores import Scores


def by_the_libraries(outputs, labels):
    true, predicted, prediction, kept = np.sign(labels), outputs[:, :3].argmax(axis=1) - 1, outputs[:, 3], labels != 0
    return {
        "accuracy": metrics.accuracy_score(true, predicted),
        "macro_f1": metrics.f1_score(true, predicted, average="macro"),
        "weighted_f1": metrics.f1_score(true, predicted, average="weighted"),
        "mae": metrics.mean_absolute_error(labels, prediction),
        "pearson": scipy.stats.pearsonr(labels, prediction).statistic,
        "has0_acc2": metrics.accuracy_score(labels >= 0, prediction >= 0),
        "has0_f1": metrics.f1_score(labels >= 0, prediction >= 0, average="weighted"),
        "non0_acc2": metrics.accuracy_score(labels[kept] > 0, prediction[kept] > 0),
        "non0_f1": metrics.f1_score(labels[kept] > 0, prediction[kept] > 0, average="weighted"),
        "acc7": metrics.accuracy_score(np.round(labels.clip(-3, 3)), np.round(prediction.clip(-3, 3))),
    }


@given(st.integers(0, 2**32), st.integers(2, 40))
def test_a_bootstrap_draw_scores_as_the_libraries_score_its_repeated_clips(seed, count):
    rng = np.random.default_rng(seed)
    labels, outputs = rng.integers(-6, 7, count) / 2, rng.integers(-8, 9, (count, 4)) / 2
    clusters, draws = rng.integers(0, 5, count), rng.integers(0, 4, (1, 5))
    labels[:2], outputs[:2, 3], clusters[:2], draws[0, 0] = (-1, 2.5), (0, 3.5), 0, 1
    repeated = np.repeat(np.arange(count), draws[0, clusters])
    expected = pytest.approx(by_the_libraries(outputs[repeated], labels[repeated]), abs=1e-9)
    for found in (clip_metrics(outputs, labels, draws, clusters), clip_metrics(outputs[repeated], labels[repeated])):
        assert {name: value[0] for name, value in found.items()} == expected


def test_metrics_without_a_denominator_are_undefined():
    found = clip_metrics(np.full((3, 4), 0.1), np.zeros(3))
    assert [name for name, value in found.items() if np.isnan(value)] == ["pearson", "non0_acc2", "non0_f1"]


def scores_of(outputs, labels, videos):
    names = [CLEAN, *(missing_name(kind, percent) for percent in (10, 20, 30) for kind in MISSING_TYPES)]
    clips = Clips(np.array([f"{video}$_${i}" for i, video in enumerate(videos)]), {}, None, labels)
    return Scores(list(outputs), names, clips, StudyConfig().changed({"draws": 500}))


def test_corrupted_worst_and_seed_figures():
    rng = np.random.default_rng(0)
    labels, outputs = rng.integers(-1, 2, 60).astype(float), rng.normal(size=(3, 16, 60, 4))
    f1 = np.array([[by_the_libraries(one, labels)["macro_f1"] for one in seed] for seed in outputs])
    summary = scores_of(outputs, labels, range(60)).summary()
    assert summary["clean_macro_f1"] == pytest.approx(f1[:, 0].mean())
    assert summary["corrupted_macro_f1"] == pytest.approx(f1[:, 1:].mean())
    assert summary["seed_sd"]["corrupted_macro_f1"] == pytest.approx(f1[:, 1:].mean(axis=1).std(ddof=1))
    assert summary["worst_macro_f1"] == pytest.approx(f1[:, 1:].mean(axis=0).min())
    assert summary["conditions"][summary["worst_condition"]]["macro_f1"] == pytest.approx(summary["worst_macro_f1"])


def test_intervals_are_paired_and_resample_whole_videos():
    rng = np.random.default_rng(0)
    labels, outputs = rng.normal(size=40).repeat(9), rng.normal(size=(1, 16, 40, 4)).repeat(9, axis=2)
    by_video, by_clip = (scores_of(outputs, labels, videos) for videos in (np.arange(360) // 9, range(360)))
    wide, narrow = (scores.interval(scores.figures["clean_mae"]) for scores in (by_video, by_clip))
    assert (wide.high - wide.low) / (narrow.high - narrow.low) == pytest.approx(3, rel=0.2)  # nine copies of each clip
    twin = scores_of(outputs, labels, np.arange(360) // 9)
    assert all(change[:3] == (0, 0, 0) for change in by_video.against(twin).values())
