"""Runs the commands of docs/easycom.md as they stand, on four short sessions in EasyCom's layout."""

import json
import re
import shlex
from pathlib import Path

import numpy as np

from floorjax.launch.main import main
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import dense_targets
from tests import media
from tests.helpers import meeting
from tests.layouts import as_easycom, write_easycom
from tests.report.latex import problems

GUIDE = Path(__file__).parents[1] / "docs/easycom.md"
SECONDS = 40
# Only to make it quick.
MORE_FLAGS = {
    "prepare": "--shape=4,3 --protocol.block_ms=2000",
    "study": "--seeds=0 --epochs=1 --pretraining_epochs=1 --draws=50",
    "--config=floor_diagnostics": "--only=aggregate-visible --refit=false",
    "--config=easycom_poses": "--only=g_a,pooled_vision --refit=false",
    "--config=person_set": "--only=g_a,pooled_vision,temporal_control,wearer_set",
    "compare": "--draws=50",
}


def write_sessions(folder):
    rng = np.random.default_rng(0)
    for number in (1, 4, 5, 12):
        session = as_easycom(meeting("talk", SECONDS, number).views[0], f"Session_{number}")
        write_easycom(folder / "EasyCom", session, strip_px=media.STRIP * media.SCALE, poses=True)
        audio, video = media.easycom_paths(folder / "EasyCom", session.name)
        media.write_wav(audio, media.voices(session, 16_000, number), 16_000)
        blank = np.full((1080 // media.SCALE, 1920 // media.SCALE + media.STRIP, 3), 90, np.uint8)
        media.write_movie(video, [blank] * (5 * SECONDS), fps=5)
        targets = dense_targets(session.views[0], Protocol()).astype(np.float32)
        arrays = {"omni": np.tile(targets, 4) + rng.random((len(targets), 12)), "targets": targets}
        arrays |= {f"old/seed{seed}/pred": rng.random((len(targets), 10, 3)) for seed in range(2) if number == 1}
        for name, array in arrays.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            np.save(folder / name / f"{session.name}.npy", array)


def test_the_guide_runs_and_its_paper_fits(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sessions(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)).splitlines():
        words = shlex.split(line)[1:]
        main([*words, *(flag for word in words[:2] for flag in MORE_FLAGS.get(word, "").split())])

    found = {
        name: json.loads(Path(name, "summary.json").read_text()) for name in ("ceiling", "study", "test", "comparison")
    }
    assert found["ceiling"]["oracle"] and not found["study"]["oracle"]
    assert found["study"]["recordings"] == ["Session_4", "Session_5", "Session_12"]
    assert (found["test"]["earlier_looks"], found["test"]["outside_looks_declared"]) == (9, True)
    assert found["comparison"]["exploratory"] and found["comparison"]["earlier_looks"] == 10
    assert found["comparison"]["models"]["wearer_set"]["dense"] == found["test"]["models"]["wearer_set"]["dense"]
    assert len(found["comparison"]["models"]["Old GRU"]["third_party_false_entry_by_seed"]) == 2
    assert r"\begin{table}" in (table := Path("latex/floorjax/main.tex").read_text()) and "\nOurs & " in table
    for paper in ("study/paper", "comparison/paper", "latex/floorjax"):
        assert not problems(tmp_path / paper, tmp_path)

    main(["compare", "--data=data", "--split=Session_4,Session_12", "--studies=study", "--draws=0", "--out=folds"])
    out_of_fold = json.loads(Path("folds/summary.json").read_text())["models"]["g_a"]["by_recording"]
    assert out_of_fold["Session_12"] == found["study"]["models"]["g_a"]["by_recording"]["Session_12"]
