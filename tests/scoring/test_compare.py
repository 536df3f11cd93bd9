import csv
import json

import numpy as np
import pytest

from floorjax.evaluation.references import random_forecasts
from floorjax.store.ledger import looks_at
from floorjax.store.predictions import Forecast, write_forecasts
from tests.helpers import floorjax, refusal


def saved(folder, data, seed=0, first_valid=0):
    rows = {view.name: view.recording.rows for view in data.views(data.names("all"))}
    like = {view: Forecast(None, np.indices((count, 10))[0] >= first_valid, {}) for view, count in rows.items()}
    write_forecasts(folder, random_forecasts(like, seed).items())
    return folder


def test_other_rows_are_refused_at_no_cost_and_two_clusters_give_no_interval(copied, tmp_path, capsys):
    folders = saved(tmp_path / "a", copied), saved(tmp_path / "b", copied, first_valid=100)
    flags = {
        "data": copied.folder,
        "predictions": ",".join(map(str, folders)),
        "split": "test",
        "out": tmp_path / "out",
    }
    assert "pass --common_rows" in refusal("compare", "--exploratory", **flags)
    assert "not among the models" in refusal("compare", "--exploratory", "--common_rows", reference="c", **flags)
    assert not looks_at(copied)
    floorjax("compare", "--exploratory", "--common_rows", **flags)
    assert "No intervals: the events lie in 2 blocks" in capsys.readouterr().out and len(looks_at(copied)) == 2
    differences = json.loads((tmp_path / "out" / "summary.json").read_text())["differences"]["b - a"]
    assert differences["dense_mean_map"]["value"] == differences["response_ap_2s"]["value"] == 0
    assert {each["low"] for each in differences.values()} == {None}


def test_entries_are_named_grouped_as_seeds_and_marked_as_oracles(simulated, tmp_path):
    for seed in range(4):
        saved(tmp_path / ("old" if seed else "new") / f"seed{seed}", simulated, seed)
    predictions = f"Old G+A={tmp_path}/old/seed*,{tmp_path}/new/seed0"
    flags = {"data": simulated.folder, "split": "train,dev", "draws": 50, "out": (out := tmp_path / "out")}
    floorjax("compare", "--nodense_intervals", predictions=predictions, reference="seed0", oracles="Old G+A", **flags)
    found = json.loads((out / "summary.json").read_text())
    old, new = found["models"].values()
    gap = found["differences"]["Old G+A - seed0"]["response_matched_recall_80_third_party_false_entry"]
    assert (old["oracle"], new["oracle"], gap["clusters"], len(gap["by_recording"])) == (True, False, 8, 8)
    assert gap["seed_variance"] == pytest.approx(np.var(old["third_party_false_entry_by_seed"], ddof=1) / 3)
    status = next(csv.DictReader((out / "tables/headline.csv").open()))["status"]
    assert all(word in status for word in ("simulated", "oracle", "saved predictions", "one seed", "selected on dev"))
    assert r"Old G+A$^\dagger$" in (out / "paper/main.tex").read_text()
    assert "is named twice" in refusal("compare", predictions=f"{predictions},{tmp_path}/old/seed1", **flags)
