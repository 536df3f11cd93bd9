"""A user's trunk, branch and loss, from one file, through the commands."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from floorjax import load_run, predict
from floorjax.input_pipeline.pipeline import InputPipeline
from floorjax.streaming.forecaster import Forecaster
from tests.helpers import floorjax, refusal

PLUGIN = """
import flax.linen as nn
import jax
import jax.numpy as jnp

import floorjax


@floorjax.register_trunk("delay")
class Delay(nn.Module):
    width: int
    rows: int = 1

    def initial_state(self, batch):
        return jnp.zeros((batch, self.rows, self.width))

    @nn.compact
    def __call__(self, inputs, state, training):
        now = nn.relu(nn.Dense(self.width)(inputs))
        both = jnp.concatenate([state, now], axis=1)
        return now + both[:, : now.shape[1]], both[:, -self.rows :]


@floorjax.register_branch("totals")
class Totals(nn.Module):
    width: int
    slots: int
    reads = ("tracks",)

    def initial_state(self, batch):
        return jnp.zeros((batch, self.slots, self.width))

    @nn.compact
    def __call__(self, inputs, state, training):
        values, mask = inputs["tracks"]
        totals = state[:, None] + jnp.cumsum(nn.Dense(self.width)(values) * mask[..., None], axis=1)
        return (jnp.tanh(totals / 20) * mask[..., None]).sum(axis=2), totals[:, -1]


@floorjax.register_loss("quiet", needs="dense")
def quiet(outputs, labels, config):
    return outputs["probabilities"][..., 1], labels["states"] >= 0
"""
MODEL = {"trunk": "delay", "trunk_options.rows": 2, "branch": "totals", "inputs.tracks": "tracks"}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    (path := tmp_path_factory.mktemp("plugin") / "my_idea.py").write_text(PLUGIN)
    return path


@pytest.fixture(scope="module")
def run(simulated, plugin, tmp_path_factory):
    flags = {"config": "simulated", "epochs": 2, "loss.quiet": 30, **MODEL}
    floorjax("train", plugin=plugin, data=simulated.folder, out=(out := tmp_path_factory.mktemp("run")), **flags)
    floorjax("freeze", run=out)
    return out


def in_a_new_process(*words):
    return subprocess.run([sys.executable, "-m", "floorjax.launch.main", *words], capture_output=True, text=True)


def test_the_loss_is_trained_and_the_run_records_each_part(simulated, run):
    assert "train/quiet" in (run / "curves.csv").read_text()
    assert max(own.dense[..., 1].mean() for own in predict(run, simulated).values()) < 0.03
    plugins = json.loads((run / "job.json").read_text())["plugins"]
    assert {key: each["file"] for key, each in plugins.items()} == dict.fromkeys(
        ["trunk delay", "branch totals", "loss quiet"], "my_idea.py"
    )


def test_it_streams_what_it_predicts(simulated, run):
    name, forecaster = simulated.names("dev")[0], Forecaster.of_run(run)
    offline, pipeline = predict(run, simulated, name)[name], InputPipeline(simulated, load_run(run).config.model.inputs)
    state, view = forecaster.start(), list(simulated.entries).index(name)
    for row in range(40):
        read = {role: [x.mapped()[x.first_rows[view] + row] for x in own] for role, own in pipeline.columns.items()}
        tracks = {str(slot): read["tracks"][0][slot] for slot in np.flatnonzero(read["tracks"][1])}
        decision, state = forecaster.step(
            state, {"state": read["state"][0], "audio": read["audio"][0], "tracks": tracks}
        )
        np.testing.assert_allclose(decision.dense, offline.dense[row], atol=1e-5)


def test_opening_it_asks_for_the_very_same_plugin(simulated, run, plugin, tmp_path):
    data = shutil.copytree(simulated.folder, tmp_path / "data")
    test = ["test", f"--run={run}", f"--data={data}", f"--out={tmp_path / 'test'}"]
    assert "pass --plugin=my_idea.py" in in_a_new_process(*test).stderr
    (edited := tmp_path / "my_idea.py").write_text(PLUGIN.replace("/ 20", "/ 21"))
    assert "is not the plug-in that" in in_a_new_process(*test, f"--plugin={edited}").stderr
    assert not (data / "ledger.json").exists()
    floorjax(*test, plugin=plugin)
    assert json.loads((tmp_path / "test/summary.json").read_text())["lock"]


def test_a_plugin_that_looks_one_row_ahead_is_refused_before_anything_is_written(simulated, tmp_path):
    source = PLUGIN[: PLUGIN.index("@floorjax.register_branch")].replace('"delay"', '"ahead"')
    (tmp_path / "ahead.py").write_text(source.replace("return now +", "return jnp.roll(now, -1, axis=1) +"))
    flags = {"plugin": tmp_path / "ahead.py", "trunk": "ahead", "data": simulated.folder, "out": tmp_path / "out"}
    for command in ("train", "study"):
        assert "it looks ahead" in refusal(command, config="simulated", **flags)
        assert not (tmp_path / "out").exists()


def test_mistakes_in_a_plugin_or_its_name_get_one_line(simulated, tmp_path):
    flags = {"config": "simulated", "data": simulated.folder, "out": tmp_path / "out"}
    (tmp_path / "a.py").write_text("import floorjax\n1 / 0\n")
    assert "a.py, line 2: ZeroDivisionError" in refusal("train", plugin=tmp_path / "a.py", **flags)
    (tmp_path / "b.py").write_text("import floorjax\nfloorjax.register_loss('odd')(lambda x, y, z: y['absent'])\n")
    assert "b.py, line 2: KeyError" in refusal("train", "--loss.odd=1", plugin=tmp_path / "b.py", **flags)
    assert "there is no loss 'evnet'" in refusal("train", "--loss.evnet=1", **flags)
