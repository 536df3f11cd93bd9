"""Inputs that stay on the device must train the same model as inputs that are sent with each batch."""

import jax
import numpy as np
import pytest

from floorjax.configs import simulated as simulated_config
from floorjax.runs.train import train_run
from floorjax.sentiment.clips import MODALITIES, Clips, fit_norm_stats, standardised
from floorjax.sentiment.config import StudyConfig
from floorjax.sentiment.model import train
from floorjax.training import resident, step
from floorjax.transforms.masked import Masked


@pytest.fixture
def both_ways(monkeypatch):
    """Trains with no room and with plenty, and returns the tables that the second run looked up."""

    def compare(trained):
        names, found = set(), []
        monkeypatch.setattr(
            step, "looked_up", lambda batch, tables: names.update(tables) or resident.looked_up(batch, tables)
        )
        for room in (0, 1 << 30):
            monkeypatch.setattr(resident, "room", lambda room=room: room)
            found.append(trained(str(room)))
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), *found)
        return names

    return compare


def test_a_floor_model_keeps_all_but_the_inputs_that_masking_edits(simulated, tmp_path, both_ways):
    config = simulated_config.get_config("simulated").changed({"epochs": 1, "chance": 0.5, "selection": "last"})
    assert both_ways(lambda name: train_run(config, simulated, tmp_path / name).model.params) == {"state"}


def test_a_sentiment_model_keeps_its_clips(tmp_path, both_ways):
    rng, config = np.random.default_rng(0), StudyConfig().changed({"epochs": 1, "embed_width": 4, "network.width": 4})
    streams = {name: Masked(rng.standard_normal((20, 6, 3), np.float32), np.ones((20, 6), bool)) for name in MODALITIES}
    clips = Clips(np.arange(20).astype(str), streams, np.full(20, 6), rng.standard_normal(20, np.float32))
    clips = standardised(clips, fit_norm_stats(clips), bfloat16=False)
    assert both_ways(lambda name: train(config, "concat", 0, clips, tmp_path / name, None).params) == set(MODALITIES)
