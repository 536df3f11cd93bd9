import csv
import json
import re
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from floorjax.configs import egospeak, person_set
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.models.objective import count_params, param_shapes
from floorjax.protocol import events
from floorjax.runs.run import Run
from floorjax.scoring import audit
from floorjax.store.ledger import read_ledger
from floorjax.store.prepared import PreparedDataset
from floorjax.studies.defaults import for_data
from floorjax.studies.person_set import analysis
from floorjax.studies.results import Results
from floorjax.studies.run_study import choose_headline
from floorjax.studies.study import Study
from floorjax.studies.variants import variant_configs
from floorjax.training.model_files import save_model
from tests.helpers import floorjax, refusal
from tests.report.latex import problems


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    floorjax("demo", out=(out := tmp_path_factory.mktemp("demo")))
    return out


@pytest.fixture
def data(simulated, tmp_path):
    return shutil.copytree(simulated.folder, tmp_path / "data")


def test_the_demo_finds_the_planted_cue_and_each_counterfactual_takes_it_away(demo):
    found = summary(demo / "study")
    assert (found["verdict"], found["simulated"]) == ("go", True)
    rates = {name: model["third_party_false_entry"] for name, model in found["models"].items()}
    assert rates.pop("wearer_set") < 0.1 < 0.4 < min(rates.values())
    assert len(found["counterfactuals"]) == 4
    assert all(x["mean_score_change"] > 0.05 and x["difference"]["low"] > 0 for x in found["counterfactuals"].values())
    assert 0 < found["counterfactuals"]["wrong_person"]["rows_removed"] < 0.2
    tables = {path.stem for path in (demo / "study" / "tables").glob("*.csv")}
    assert {"matched_recall", "counterfactuals", "visibility", "costs", "latency"} <= tables
    assert tables == {path.stem for path in (demo / "study" / "tables").glob("*.tex")}
    assert len(list((demo / "study" / "figures").glob("*.pdf"))) == 4


def test_the_report_opens_with_the_verdict_and_the_paper_fits_its_page(demo, tmp_path):
    page, printed = ((demo / "study" / name).read_text() for name in ("report.html", "headlines.txt"))
    titles = ["Verdict: go", "The differences", "The models", "Speech and forecast: wearer_set", "Headline"]
    assert re.findall("<h2>(.*)</h2>", page)[:5] == titles and "<details><summary>Counterfactuals" in page
    assert 'href="audit/report.html"' in page and "<img" in (demo / "study/audit/report.html").read_text()
    assert "the mean can lie above P95" in page
    assert re.search(r"Positives: \d+ addressed.* Recordings: 8. Seeds: 1.\nRecall achieved .*: 8\d", printed)
    files = {path.stem for path in (demo / "study/paper").glob("*.tex")}
    assert files == {"event_counts", "main", "counterfactuals", "sessions", "costs", "false_entries", "forest", "cases"}
    assert all("Simulated data" in (demo / f"study/paper/{x}.tex").read_text().partition("caption")[2] for x in files)
    assert Run(demo / "study/runs/g/seed0").result.peak_device_bytes > 4 * 3 * 19_000  # its weights and Adam's
    assert not problems(demo / "study/paper", tmp_path)


def test_a_branch_that_has_learnt_nothing_is_inconclusive(demo, tmp_path):
    study = shutil.copytree(demo / "study", tmp_path / "study")
    run = Run(study / "runs/wearer_set/seed0")
    params = run.model.params | {"branch": run.model.params["branch"] | {"gate": np.zeros(32, np.float32)}}
    for part in ("model", "predictions"):
        shutil.rmtree(run.folder / part)
    save_model(run.folder, params, run.model.norm_stats)
    results = Results(Study(study), PreparedDataset(demo / "data"), study)
    with mock.patch.object(analysis, "cost_tables", return_value=(None, None)):
        found = analysis.analyse(results).summary
    assert found["verdict"] == "inconclusive" and "learnt nothing" in found["verdict_reasons"][0]
    assert found["evidence"]["person_gain"]["detectable"] > 0


def test_a_study_is_frozen_and_tested_as_a_whole(demo, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in (demo / "study").rglob("*.json")}
    floorjax("demo", out=demo)
    assert before == {path: path.stat().st_mtime_ns for path in before}

    flags = {name: shutil.copytree(demo / own, tmp_path / own) for name, own in (("run", "study"), ("data", "data"))}
    assert "is not frozen" in refusal("test", out=tmp_path / "test", **flags)
    floorjax("freeze", run=flags["run"])
    floorjax("test", out=tmp_path / "test", **flags)
    found, run = summary(tmp_path / "test"), flags["run"] / "runs" / "g_a" / "seed0"
    assert found["verdict"] == "go" and len(read_ledger(flags["data"])) == 1
    row = next(x for x in csv.DictReader((tmp_path / "test" / "comparison_test.csv").open()) if x["model"] == "g_a")
    assert float(row["frozen.recall_80.threshold"]) == Run(run).result.thresholds["pre"]["response"]["recall_80"].value

    assert "Locked test" in str(found["labels"]) and not found["outside_looks_declared"]

    floorjax("freeze", run=run)
    floorjax("test", run=run, data=flags["data"], out=tmp_path / "alone")
    assert summary(tmp_path / "alone")["lock"] == found["lock"] and not (run / "lock.json").exists()
    assert "G+A &" in (tmp_path / "alone/paper/main.tex").read_text()
    assert "not a final model" in refusal("freeze", run=flags["run"] / "pretraining/g/seed0")

    more = {"config": "person_set", "seeds": 0, "only": "wearer_set_plain", "data": flags["data"], "out": flags["run"]}
    assert "is frozen" in refusal("study", **more) and not (flags["run"] / "runs" / "wearer_set_plain").exists()

    (run / "model" / "extra").touch()
    assert "lock is void" in refusal("test", out=tmp_path / "again", **flags)
    assert "lock is void" in refusal("freeze", run=run)


def test_missing_stretches_hurt_where_the_cue_is(demo, tmp_path):
    run = demo / "study" / "runs" / "wearer_set" / "seed0"
    floorjax("study", config="missing_modalities", data=demo / "data", run=run, missing_shares="0.4,1", out=tmp_path)
    curves = {role: [x["response_ap_2s"] for x in own] for role, own in summary(tmp_path)["missing"]["run"].items()}
    assert curves["tracks"][0] > curves["tracks"][1] > curves["tracks"][2]
    assert curves["audio"][2] > curves["tracks"][2]


@pytest.mark.parametrize(("every_arm", "matched"), [(False, 5), (True, 8)])
def test_parameter_counts_are_matched(simulated, every_arm, matched):
    configs = variant_configs(person_set.get_config("simulated").changed({"match_every_arm": every_arm}), simulated)
    sizes = {
        name: count_params(param_shapes(x.model, InputPipeline(simulated, x.model.inputs).shapes))
        for name, x in configs.items()
    }
    close = [name for name, size in sizes.items() if abs(size / sizes["wearer_set"] - 1) <= 0.02]
    assert len(close) == matched and "temporal_control" in close


def test_by_default_the_arms_have_one_size_and_the_same_supervision(simulated):
    study = person_set.get_config("simulated")
    assert study.match_every_arm and "speech_only_set" not in str(for_data(study, simulated).variants)
    assert "speech_only_set" in str(for_data(person_set.get_config("rttm"), simulated).variants)
    taught = {name: x.loss.wearer_addressed for name, x in variant_configs(study, simulated).items()}
    assert {name for name, weight in taught.items() if weight != 0.3} == {"wearer_set_plain", "wearer_set_speaker"}
    untaught = variant_configs(study.overridden({"loss.addressee": 0}), simulated)
    assert not any(config.loss.wearer_addressed for config in untaught.values())


def test_a_flag_wins_over_a_variants_own_value():
    config = egospeak.get_config("ami").overridden({"epochs": "9"})
    assert [config.base.changed(variant.changes).optimiser.epochs for variant in config.variants] == [9, 9, 9]


def test_naming_a_stream_does_not_change_which_arm_reads_what():
    usual = person_set.get_config("simulated")
    named = usual.overridden({f"inputs.{role}": f"my_{role}" for role in ("state", "audio", "vision", "tracks")})
    for before, after in zip(usual.variants, named.variants, strict=True):
        roles = usual.base.changed(before.changes).model.inputs.by_role()
        assert named.base.changed(after.changes).model.inputs.by_role() == {role: f"my_{role}" for role in roles}


@pytest.mark.parametrize(
    ("flag", "value", "cause"), [("headline", "pooled_vision", "reads no tracks"), ("inputs.state", "omni", "omni")]
)
def test_a_mistaken_flag_leaves_the_folder_free(simulated, tmp_path, flag, value, cause):
    assert cause in refusal("study", config="person_set", data=simulated.folder, out=tmp_path, **{flag: value})
    assert not list(tmp_path.iterdir())


def test_dev_chooses_the_person_set_with_the_fewest_false_entries(demo, tmp_path):
    runs = tmp_path / "runs"
    for name, source in {"first": "wearer_set", "best": "wearer_set", "g_a": "g_a"}.items():
        shutil.copytree(demo / "study" / "runs" / source, runs / name)
    for name, source in {
        "first": "g_a",
        "g_a": "wearer_set",
    }.items():  # the one that reads no tracks ties with the best
        predictions = demo / "study" / "runs" / source / "seed0" / "predictions"
        shutil.copytree(predictions, runs / name / "seed0" / "predictions", dirs_exist_ok=True)
    record = Study(demo / "study").record
    changes = {"config": record.config.changed({"headline": "dev"}), "variants": ("g_a", "first", "best")}
    assert choose_headline(Study(tmp_path, record.model_copy(update=changes)), PreparedDataset(demo / "data")) == "best"


def test_a_failed_audit_stops_the_study_before_any_training(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "find_events", lambda *arguments: events.find_events(*arguments)[::2])
    assert "the event audit found" in refusal("study", config="person_set", data=simulated.folder, out=tmp_path)
    assert not list(tmp_path.rglob("result.json"))


def test_cross_fitting_scores_out_of_fold_by_default_where_dev_is_one_recording(tmp_path):
    floorjax("prepare", corpus="simulated", recordings=5, seconds=60, out=tmp_path / "data")
    flags = {"only": "g_a", "seeds": 0, "epochs": 3, "pretraining_epochs": 1, "draws": 50}  # dev is one recording
    floorjax("study", config="person_set", data=tmp_path / "data", out=tmp_path / "study", **flags)
    *folds, final = (Run(tmp_path / "study/runs/g_a" / f"seed0{end}") for end in (*(f"-fold{i}" for i in range(4)), ""))
    found = summary(tmp_path / "study")
    assert found["recordings"] == [name for fold in folds for name in fold.job.scored] == list(final.job.train)
    assert all(set(fold.job.scored).isdisjoint([*fold.trained_on, *fold.job.dev]) for fold in folds)
    assert final.result.selected_epoch == np.ceil(np.median([fold.result.selected_epoch for fold in folds]))
    matched, saved = found["models"]["g_a"]["response"]["matched"]["recall_80"], final.result.thresholds["pre"]
    assert saved["response"]["recall_80"].count == matched["fitted_count"]
    assert saved["response"]["recall_80"].value != matched["threshold"]  # it is on the final model's own scale
    assert found["verdict"] is None and not any("Trained on" in label for label in found["labels"])


def test_folds_that_start_from_a_run_which_saw_the_left_out_group_say_so(tmp_path):
    floorjax("prepare", corpus="simulated", recordings=5, seconds=60, out=tmp_path / "data")
    flags = {"data": tmp_path / "data", "epochs": 1, "max_epoch_steps": 1}
    floorjax("train", config="miniroad", out=tmp_path / "run", **flags)
    flags |= {"only": "miniroada", "folds": "cross_fit", "selection": "last", "refit": False, "seeds": 0, "draws": 0}
    floorjax("study", config="egospeak", start_from=tmp_path / "run", out=tmp_path / "study", **flags)
    assert any("Trained on 4 of the scored" in label for label in summary(tmp_path / "study")["labels"])


def test_loss_structure_leaves_the_test_split_to_the_test_command(data, tmp_path):
    floorjax("study", config="loss_structure", data=data, width=16, epochs=1, seeds="0,1", out=tmp_path / "trial")
    assert not read_ledger(data) and "not a held-out result" in (tmp_path / "trial/headlines.txt").read_text()
    floorjax("freeze", run=tmp_path / "trial")
    floorjax("test", run=tmp_path / "trial", data=data, out=tmp_path / "study")
    found = summary(tmp_path / "study")
    assert found["lock"] and found["scored_on"] == "test" and len(read_ledger(data)) == 1
    assert not found["exploratory"] and "Exploratory" not in str(found["labels"])
    page = (tmp_path / "study" / "report.html").read_text()
    assert "must not pick a loss" in page and "2 s AP" not in page
    by_seed = summary(tmp_path / "study" / "models" / "lstr-mce")["by_seed"].values()
    assert found["models"]["lstr-mce"]["dense"]["mean_map"] == pytest.approx(
        np.mean([x["dense"]["mean_map"] for x in by_seed])
    )
    assert "Four-state CE" in (tmp_path / "study/paper/loss_ablation.tex").read_text()
    assert not problems(tmp_path / "study/paper", tmp_path)


def test_diagnostics_find_the_planted_addressee_effect_in_subsets_run_one_by_one(demo, tmp_path):
    flags = {
        "config": "floor_diagnostics",
        "data": demo / "data",
        "seeds": 0,
        "epochs": 4,
        "draws": 200,
        "out": tmp_path,
    }
    floorjax("study", only="aggregate-visible", **flags)
    assert summary(tmp_path)["readings"]["addressee"] is None
    floorjax("study", only="aggregate-visible-addressee,aggregate-visible-address-control", **flags)
    found = summary(tmp_path)
    assert found["readings"] == {"only_timing": False, "objective": None, "addressee": True, "nothing": False}
    assert found["oracle"] and len(list(csv.DictReader((tmp_path / "comparison_dev.csv").open()))) == 3 * 2


def test_two_workers_share_a_study_and_do_no_run_twice(simulated, tmp_path):
    flags = ["--config=egospeak", f"--data={simulated.folder}", f"--out={tmp_path}", "--epochs=1", "--seeds=0,1"]
    command = [sys.executable, "-m", "floorjax.launch.study", *flags, "--only=miniroada,floorjax"]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in range(2)]
    logs = [worker.communicate(timeout=400)[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], logs
    trained = sorted(line.split()[-1] for log in logs for line in log.splitlines() if "] runs/" in line)
    assert trained == [f"runs/{name}/seed{seed}" for name in ("floorjax", "miniroada") for seed in (0, 1)]
    assert set(summary(tmp_path)["models"]) == {"miniroada", "floorjax", "random", "silence_rule"}
    assert len(list(csv.DictReader((tmp_path / "tables" / "headline.csv").open()))) == 4
    assert "Not shown to have converged: miniroada, floorjax" in str(summary(tmp_path)["labels"])
