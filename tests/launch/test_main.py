import subprocess
import sys

import pytest

from floorjax.launch.main import COMMANDS
from tests.helpers import refusal


def imported_by(*calls):
    script = f"import sys; from floorjax.launch.main import main; [main(x) for x in {calls}]; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return set(printed.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by(["--help"], *([name, "--help"] for name in COMMANDS)) & {"jax", "tensorflow", "torch"}


def test_events_do_without_tensorflow_and_jax(simulated, tmp_path):
    loaded = imported_by(["events", f"--data={simulated.folder}", f"--out={tmp_path / 'events.csv'}"])
    assert "numpy" in loaded and not loaded & {"jax", "tensorflow"}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["trian"], "unknown command"),
        (["train", "--config=ami"], "missing --data, --out"),
        (["train", "--config=nope", "--data={data}", "--out={out}"], "not one of this command's configs"),
        (["train", "--config=ami", "--data={out}", "--out={out}"], "not a prepared dataset"),
        (["train", "--config=ami", "--data={data}", "--out={out}", "--colour=red"], "unknown flag or config field"),
        (["train", "--config=ami", "--data={data}", "--out={out}", "--state=absent"], "has no stream 'absent'"),
        (["train", "--config=ami", "--data={data}", "--out={out}", "--processes=2"], "go together"),
        (["study", "--config=person_set", "--data={data}", "--out={out}", "--only=x"], "not among the variants"),
        (["evaluate", "--data={data}", "--out={out}"], "either --run or --predictions"),
        (["freeze", "--run={data}"], "holds data, not a run"),
    ],
)
def test_a_mistake_ends_in_one_line(simulated, tmp_path, words, cause):
    assert cause in refusal(*(word.format(data=simulated.folder, out=tmp_path) for word in words))
