import pytest

from floorjax.launch import check
from floorjax.streaming.forecaster import Forecaster


def test_a_sound_machine_passes_and_a_planted_fault_fails_its_own_check_alone(monkeypatch, capsys):
    step = Forecaster.step
    monkeypatch.setattr(Forecaster, "step", lambda self, _, row: step(self, self.start(), row))  # it forgets
    with pytest.raises(SystemExit, match=r"failed these checks: streaming$"):
        check.main(["--only=devices,streaming,training,resuming"])
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert lines == [["devices", "ok"], ["streaming", "FAILED"], ["training", "ok"], ["resuming", "ok"]]
