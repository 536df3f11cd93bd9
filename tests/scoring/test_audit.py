import csv
import json

import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.protocol.events import find_events
from floorjax.scoring.audit import audit
from tests.annotation.support import prepared
from tests.helpers import conversation, floorjax


def test_the_command_checks_a_hundred_events_and_draws_them(simulated, tmp_path, capsys):
    floorjax("audit", data=simulated.folder, out=tmp_path)
    summary = json.loads((tmp_path / "audit.json").read_text())
    assert summary["anchors"] > summary["events"] >= 100 and summary["disagreements"] == 0
    assert capsys.readouterr().out.startswith(f"{summary['events']} events agree")
    assert len(list(csv.DictReader((tmp_path / "tables" / "events.csv").read_text().splitlines()))) == 100
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 5 and "Simulated data" in page


def test_with_too_few_events_all_are_checked(simulated, tmp_path):
    events = find_events(simulated.recording("sim000").views[0], "pre", simulated.protocol)
    assert audit(simulated, ["sim000"], tmp_path, drawn=0) == sum(not event.excluded for event in events) < 100
    assert "hold no more" in (tmp_path / "report.html").read_text()


def test_an_audit_of_no_events_is_not_a_pass(tmp_path):
    data = prepared(tmp_path / "data", conversation(("W", 0, 9000)))
    with pytest.raises(FloorjaxError, match="has not passed, since there is no event to check in talk"):
        audit(data, ["talk"], tmp_path / "out", drawn=0)
    assert "No disagreements" not in (tmp_path / "out/report.html").read_text()


def _late_post_rows(events, timing):
    return [e._replace(source_row=e.source_row + 1) if e.source_row and timing == "post" else e for e in events]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (_late_post_rows, r"post-boundary\): source_row is"),
        (lambda events, _: [e for e in events if e.family != "yield"], "not listed"),
        (lambda events, _: [e for e in events if not e.excluded], "not listed"),
        (lambda events, _: [], "not listed"),
        (lambda events, _: events + events, "no such anchor"),
        (lambda events, _: [e._replace(addressee=e.addressee and "group") for e in events], "addressee is group"),
    ],
)
def test_a_planted_fault_fails_the_audit(simulated, tmp_path, monkeypatch, fault, message):
    monkeypatch.setattr("floorjax.scoring.audit.find_events", lambda *given: fault(find_events(*given), given[1]))
    with pytest.raises(FloorjaxError, match=message):
        audit(simulated, simulated.names("all"), tmp_path, drawn=0)
    assert (tmp_path / "tables" / "disagreements.csv").exists()
