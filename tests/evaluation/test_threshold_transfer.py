"""Thresholds must hold their recall on a final model whose scores have another scale, that overfits, or is better."""

import types

import numpy as np
import pytest
from scipy.special import expit

from floorjax.evaluation import threshold_transfer as transfer
from floorjax.evaluation.event_scores import EventScores
from floorjax.evaluation.operating import fit_thresholds
from floorjax.evaluation.truth import EVENT
from floorjax.protocol.events import FAMILIES


def scored(rng, count, separation, shift):
    events = np.zeros(count, EVENT)
    events["window"], events["changed"] = 10, rng.random(count) < 0.3
    scores = expit(0.3 * (separation * events["changed"] + rng.standard_normal(count)) + shift)[:, None].repeat(10, 1)
    return {family: EventScores(family, events, scores, scores, 0, has_addressees=False) for family in FAMILIES}


@pytest.mark.parametrize(
    ("on_training_data", "final_shift", "learnt_more"), [(1.5, -0.6, 0), (3.0, 0.6, 0), (6.0, 0.6, 0), (1.5, 0, 2)]
)
def test_recall_holds_on_the_final_model(monkeypatch, on_training_data, final_shift, learnt_more):
    rng = np.random.default_rng(0)
    folds = [
        transfer.FoldScores(scored(rng, 4000, on_training_data, shift), scored(rng, 500, 1.5, shift))
        for shift in rng.normal(0, 0.1, 9)
    ]
    monkeypatch.setattr(transfer, "event_scores", lambda truth, forecasts, family: forecasts[family])
    final = scored(rng, 4500, on_training_data + learnt_more, final_shift)
    carried = transfer.thresholds_at(transfer.threshold_ranks(folds), types.SimpleNamespace(), final)
    test = scored(rng, 4000, 1.5 + learnt_more, final_shift)["response"]
    positives = test.scores[test.positive(), -1]
    assert (positives >= carried["response"]["recall_80"].value).mean() == pytest.approx(0.8, abs=0.04)
    as_they_are = fit_thresholds(folds[0].left_out["response"])["recall_80"].value
    assert abs((positives >= as_they_are).mean() - 0.8) > 0.15
