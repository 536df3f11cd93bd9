import json

import numpy as np
import pandas
import pytest

from floorjax.configs import ami_gaze, egospeak, missing_modalities, person_set, sensor_noise
from floorjax.input_pipeline.windows import WINDOW, steps_per_epoch
from floorjax.studies.egospeak import Curve
from floorjax.studies.sweeps import swept
from floorjax.studies.variants import variant_configs
from tests.helpers import floorjax, refusal


def test_a_study_trains_only_what_more_seeds_or_a_sweep_lack(simulated, tmp_path):
    def study(*words, **flags):
        floorjax("study", *words, **common | flags)
        return {
            path.parent.relative_to(tmp_path / "runs").as_posix(): path.stat().st_mtime_ns
            for path in tmp_path.rglob("result.json")
        }

    common = {"config": "simulated", "epochs": 1, "data": simulated.folder, "out": tmp_path, "draws": 10}
    first, second = study(seeds=0), study(seeds="0,1", draws=20)
    assert first.items() < second.items() and second.keys() == {"base/seed0", "base/seed1"}
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["seeds"], summary["bootstrap"]["draws"]) == ([0, 1], 20)

    third = study("--sweep=learning_rate=8e-3,1e-3", seeds="0,1")
    assert {name.split("/")[0] for name in third.keys() - second.keys()} == {"base-learning_rate_0_001"}
    assert second.items() < third.items()
    results = pandas.read_csv(tmp_path / "results.csv").query("recording == 'all' and metric == 'response.ap_2s'")
    models = json.loads((tmp_path / "summary.json").read_text())["models"]
    means = {name: own["response"]["ap_2s"] for name, own in models.items()}
    assert len(results) == 4 and results.groupby("model").value.mean().to_dict() == pytest.approx(means)
    assert pandas.read_csv(tmp_path / "events.csv").groupby(["model", "seed"]).size().nunique() == 1

    study(seeds="0,1", draws=10)
    assert json.loads((tmp_path / "summary.json").read_text())["models"].keys() == models.keys()

    floorjax("freeze", run=tmp_path)
    assert "is frozen" in refusal("study", "--sweep=learning_rate=1e-3", **common, seeds="0,1,2")
    assert not list(tmp_path.rglob("seed2"))


def test_a_sweep_of_the_base_model_gets_its_own_pretraining_and_leaves_the_other_arms_as_they_were(simulated):
    study = person_set.get_config("simulated")
    grown = swept(study, {"model.width": [16], "branch_width": [8, 16]}, simulated)
    added = {variant.name: variant.start for variant in grown.variants[len(study.variants) :]}
    assert added == {f"wearer_set-width_16-branch_width_{width}": "g_a-width_16" for width in (8, 16)}
    assert variant_configs(study, simulated).items() < variant_configs(grown, simulated).items()


def test_a_swept_variant_differs_from_its_original_in_the_swept_field_alone(simulated):
    study = person_set.get_config("simulated").changed({"only": ["temporal_control"]})
    configs = variant_configs(swept(study, {"learning_rate": [1e-4]}, simulated), simulated)
    original = configs["temporal_control"]
    assert original.model.branch_hidden != study.base.model.branch_hidden
    assert configs["temporal_control-learning_rate_0_0001"] == original.changed({"learning_rate": 1e-4})
    assert swept(study, {"inputs.state": ["other"]}, simulated).variants[-1].start == "g_a-state_other"
    assert swept(study, {"inputs.vision": ["other"]}, simulated).variants[-1].start == "g_a"


@pytest.mark.parametrize(("scores", "gain"), [([0.5, 0.7, 0.8, 0.79], 0), ([0.5, 0.6, 0.7, 0.8], 0.1)])
def test_convergence_is_what_the_last_quarter_adds(scores, gain):
    assert Curve(np.arange(4), np.array(scores)).late_gain == pytest.approx(gain)


def test_miniroada_makes_the_published_number_of_updates_on_easycom():
    config, rows = egospeak.get_config("easycom").base, 72_400  # in Session_4 to 12
    steps = steps_per_epoch(np.array([(0, 0, rows, 0)], WINDOW), config.batching)
    assert config.optimiser.epochs * steps == pytest.approx(30 * rows / 4 / 64, rel=0.02)


def test_a_sweep_is_never_scored_on_test(simulated, tmp_path):
    flags = {"config": "loss_structure", "data": simulated.folder, "out": tmp_path}
    assert "could only be tuned on test" in refusal("study", "--sweep=learning_rate=1e-3", **flags)


@pytest.mark.parametrize("module", [ami_gaze, egospeak, missing_modalities, person_set, sensor_noise])
def test_shipped_studies_name_fields_by_their_whole_paths(module):
    for corpus in ("ami", "easycom"):
        assert module.get_config(corpus) == module.get_config(corpus).with_whole_paths()
