import dataclasses

import pytest

from floorjax.launch import check
from floorjax.runs import train
from floorjax.streaming.forecaster import Forecaster
from floorjax.studies import schedule


def test_a_sound_machine_passes_and_a_planted_fault_fails_its_own_check_alone(monkeypatch, capsys):
    step = Forecaster.step
    monkeypatch.setattr(Forecaster, "step", lambda self, _, row: step(self, self.start(), row))  # it forgets
    with pytest.raises(SystemExit, match=r"failed these checks: streaming$"):
        check.main(["--only=devices,streaming,training,resuming"])
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert lines == [["devices", "ok"], ["streaming", "FAILED"], ["training", "ok"], ["resuming", "ok"]]


def test_the_study_check_fails_if_runs_that_share_a_step_get_one_anothers_batches(monkeypatch, capsys):
    def mixed_up(trainings, fit_together=train.fit_together):
        tasks = [dataclasses.replace(each.task, batches=trainings[0].task.batches) for each in trainings]
        return fit_together([dataclasses.replace(x, task=task) for x, task in zip(trainings, tasks, strict=True)])

    monkeypatch.setattr(schedule, "capacity_for", lambda _: schedule.Capacity(threads=1, together=3))
    monkeypatch.setattr(train, "fit_together", mixed_up)
    with pytest.raises(SystemExit, match=r"failed these checks: study$"):
        check.main(["--only=study"])
    assert "but may by 0.1" in capsys.readouterr().out
