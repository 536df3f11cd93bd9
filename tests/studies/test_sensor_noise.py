import dataclasses
import json

import pytest

from floorjax.corpora.corpus import Corpus
from floorjax.ingest.prepare import prepare
from tests.helpers import floorjax, meeting


def test_the_study_says_what_is_simulated_and_how_much_of_the_gain_is_kept(tmp_path):
    recordings = [*(meeting(f"m{seed}", 240, seed) for seed in range(2)), dataclasses.replace(meeting("x"), gaze=())]
    data = prepare(Corpus("ami", recordings), tmp_path / "data", {"m0": "train", "m1": "dev", "x": "train"})
    flags = {"only": "g_a,exact,double", "seeds": 0, "folds": "dev", "epochs": 6, "window_rows": 32, "draws": 50}
    floorjax("study", config="sensor_noise", data=data.folder, out=tmp_path / "study", **flags)
    summary = json.loads((tmp_path / "study/summary.json").read_text())
    rates = {
        name: model["response"]["matched"]["recall_80"]["third_party_false_entry"]
        for name, model in summary["models"].items()
    }
    assert rates["exact"] < rates["double"] and rates["exact"] < rates["g_a"] - 0.2
    kept = (rates["g_a"] - rates["double"]) / (rates["g_a"] - rates["exact"])
    assert summary["sensor_noise"]["double"]["gain_kept"]["value"] == pytest.approx(kept)
    assert "simulated sensors, " in (table := (tmp_path / "study/tables/sensor_noise.csv").read_text())
    assert "oracle, " in table
