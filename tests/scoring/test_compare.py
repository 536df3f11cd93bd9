import json

import numpy as np

from floorjax.evaluation.references import random_forecasts
from floorjax.store.predictions import Forecast, write_forecasts
from tests.helpers import floorjax, refusal


def test_a_comparison_on_other_rows_is_refused_and_then_done_in_the_same_folder(simulated, tmp_path, capsys):
    rows = {view.name: view.recording.rows for view in simulated.views(simulated.names("dev"))}
    for name, first_valid in {"a": 0, "b": 100}.items():
        like = {view: Forecast(None, np.indices((count, 10))[0] >= first_valid, {}) for view, count in rows.items()}
        write_forecasts(tmp_path / name, random_forecasts(like, 0).items())
    flags = {
        "data": simulated.folder,
        "predictions": f"{tmp_path}/a,{tmp_path}/b",
        "draws": 20,
        "out": tmp_path / "out",
    }
    assert "pass --common_rows" in refusal("compare", **flags)
    floorjax("compare", "--common_rows", **flags)
    assert "Paired differences" in capsys.readouterr().out
    differences = json.loads((tmp_path / "out" / "summary.json").read_text())["differences"]["b - a"]
    assert differences["dense_mean_map"]["value"] == differences["response_ap_2s"]["value"] == 0
