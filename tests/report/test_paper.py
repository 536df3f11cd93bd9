import numpy as np
import pytest

from floorjax.report.paper import latex
from floorjax.report.paper.collect import FOREST_KEY
from floorjax.report.paper.figures import report_forest
from floorjax.report.paper.folder import write_paper
from floorjax.report.paper.source import Column, Difference, Forest, PaperTable, Row, Source
from tests.helpers import floorjax, refusal
from tests.report.latex import problems

HOSTILE = r"[*]\input{/x}_%&$#^^M{0}"


@pytest.fixture
def report(tmp_path):
    columns = [Column(key="ap", heading="AP"), Column(key="rate", heading="Rate", shown=False)]
    rows = [Row(label=name, model=True, cells={"ap": "-1.0 [-2.0, 0.5]", "rate": "7"}) for name in ("g_a", "old", "x")]
    table = PaperTable(name="main", caption="Against {0}.", stub="Model", columns=columns, rows=rows, subjects=["g_a"])
    caveats = [
        "Simulated data: made up.",
        f"Exploratory: {HOSTILE}\n\\undefined",
        "A long remark that no caption needs.",
    ]
    source = Source(title=HOSTILE, caveats=caveats, models=["g_a", "old", "x"], oracles=["old"], tables=[table])
    write_paper(tmp_path / "report", source)
    return tmp_path / "report"


def body(folder):
    return "".join(line for line in (folder / "main.tex").open() if not line.startswith("%"))


def test_a_caption_is_short_and_keeps_its_status(report):
    assert r"\caption{Against G+A. Simulated data; exploratory; $^\dagger$: oracle inputs.}" in body(report / "paper")
    assert r"\label{tab:main}" in body(report / "paper") and "long remark" in (report / "paper/main.tex").read_text()


def test_users_choose_order_and_rename_and_their_text_stays_text(report, tmp_path):
    floorjax("paper", f"--name=g_a={HOSTILE}", "--name=rate=FER", report=report, models="x,g_a", columns="rate,ap")
    text = body(report / "paper")
    assert "Model & FER & AP" in text and text.index("\nx & 7") < text.index("\n{[}") and "oracle" not in text
    assert not problems(report / "paper", tmp_path)
    assert "only g_a, old, x" in refusal("paper", report=report, models="G+A")
    assert "has no paper/source.json" in refusal("paper", report=tmp_path)


def test_a_reports_forest_marks_oracles_and_explains_its_intervals_once():
    line = Difference(model="wearer_set", minus="g_a", value=-1, low=-2, high=0.5)
    forest = Forest(caption=FOREST_KEY, panels={"points": [line]})
    models = {"models": ["g_a", "wearer_set"], "oracles": ["wearer_set"]}
    (shown,) = report_forest(Source(title="", caveats=[], method="Intervals are 95% ...", forest=forest, **models))
    (label,) = shown.drawing.axes[0].get_yticklabels()
    assert label.get_text() == "WearerSet (oracle) \N{MINUS SIGN} G+A" and shown.caption.count("95%") == 1


def test_a_file_that_was_edited_by_hand_is_kept(report, tmp_path, capsys):
    (report / "paper/main.tex").write_text("mine")
    floorjax("paper", report=report, models="x")
    assert body(report / "paper") == "mine" and "is kept" in capsys.readouterr().err
    floorjax("paper", report=report, models="x", out=tmp_path / "elsewhere")
    assert "\nx & " in body(tmp_path / "elsewhere")


def test_tables_of_any_size_fit_and_one_that_does_not_is_noticed(tmp_path):
    rng, paper, kinds = np.random.default_rng(0), tmp_path / "paper", set()
    paper.mkdir()
    figures = ["-100.0 [-100.0, -100.0]", "88.8 ± 88.8", "undefined", "1234567", ""]
    for number in range(14):
        columns, rows = 1 + number, 70 if number == 3 else int(rng.integers(1, 6))
        words = ["".join(rng.choice(list("WM_il a8"), rng.integers(1, 60 if number % 2 else 9))) for _ in range(99)]
        cells = [[words[row], *rng.choice(figures, columns)] for row in range(rows)]
        text = latex.table_floats(f"t{number}", "Caption.", words[-columns - 1 :], cells)
        (paper / f"t{number}.tex").write_text(text + r"\clearpage")
        kinds.add(text.partition("\n")[0])
    assert len(kinds) == 2 and not problems(paper, tmp_path)
    (paper / "t13.tex").write_text(text.replace("table*", "table"))
    assert problems(paper, tmp_path)
