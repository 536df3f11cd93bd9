import math

from floorjax.base.tables import Number, Table
from floorjax.evaluation.caveats import status_of
from floorjax.report.document import write_report

HOSTILE = r"=<script>&\input{x}_%"


def test_every_caveat_reaches_the_status():
    caveats = [
        "Oracle inputs (activity): made from annotations.",
        "Locked test (lock 12ab).",
        "Earlier looks at the test split: 3.",
        "Trained on 4 of the scored recordings: this is not a held-out result.",
        "DINOv2 tracks cannot tell who is speaking: a probe is at chance.",
        "EgoSpeak's figures are not comparable: they were selected on test.",
        "Some remark of a later release. It goes on.",
        "Protocol v2, settings 34cd.",
    ]
    assert status_of(caveats) == (
        "oracle, locked test, earlier looks at the test split: 3, trained on 4 of the scored recordings, "
        "DINOv2 tracks cannot tell who is speaking, EgoSpeak's figures are not comparable, "
        "some remark of a later release"
    )


def test_users_text_stays_text_and_the_status_travels_with_each_table(tmp_path):
    table = Table("../t", "Title", ["name", "AP"], [[HOSTILE, Number(0.5, 0.01)], ["b", Number(math.nan)]])
    page = write_report(tmp_path, HOSTILE, ["Simulated data: no more."], [table]).read_text()
    assert "<script>" not in page and "50.0 ± 1.0" in page and "undefined" in page
    latex = (tmp_path / "tables" / "___t.tex").read_text()
    assert r"\input" not in latex and r"\toprule" in latex and "Simulated data" in latex
    assert (tmp_path / "tables" / "___t.csv").read_text().splitlines() == [
        "name,AP,AP sd,status",
        f"'{HOSTILE},50.0,1.0,simulated",
        "b,,,simulated",
    ]
