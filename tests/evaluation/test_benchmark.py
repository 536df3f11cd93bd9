import pytest


def test_the_bootstrap_benchmark_agrees_with_scikit_learn_and_refuses_a_planted_difference(tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="the media extra is not installed")
    from benchmarks import scoring

    assert [ratio.remark for ratio in scoring.bootstrap(tmp_path, 0)] == ["2 draws"]
    monkeypatch.setattr(scoring, "average_precision_score", lambda *_: 0.5)
    with pytest.raises(SystemExit, match="resampled mean mAP"):
        list(scoring.bootstrap(tmp_path, 0))
