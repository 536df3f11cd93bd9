"""The commands, as someone who brings their own corpus, features, targets and predictions runs them."""

import json
import shutil

import numpy as np
import pytest

from floorjax.base.hashing import hash_file
from floorjax.corpora.simulator import Simulation, simulate
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import ahead, dense_targets
from floorjax.store.ledger import read_ledger
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import open_stream, stored_blocks
from tests.helpers import floorjax, refusal
from tests.layouts import as_easycom, save_json, write_easycom, write_ego4d, write_rttm

DECLARED = {"context_ms": 8000, "privileged": "no"}
ROWS = 375


@pytest.fixture(scope="module")
def sessions():
    talks = simulate(Simulation(recordings=3, seconds=75)).recordings
    names = ["Session_1", "Session_4", "Session_12"]  # test, train and dev
    return [as_easycom(talk.views[0], name, breaks=[60_000]) for talk, name in zip(talks, names, strict=True)]


def save_each(folder, recordings, make):
    """`make` turns a recording's dense targets into its array."""
    folder.mkdir(parents=True)
    for each in recordings:
        np.save(folder / each.name, make(dense_targets(each.views[0], Protocol()).astype(np.float32)))
    return folder


@pytest.fixture(scope="module")
def original(sessions, tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    for each in sessions:
        write_easycom(root / "EasyCom", each)
    features = save_each(root / "omni", sessions, lambda targets: np.tile(targets[:-2], 4))
    source = root / "EasyCom"
    floorjax("prepare", corpus="easycom", source=source, out=root / "data", features=features, shape="4,3", **DECLARED)
    return root


@pytest.fixture
def data(original, tmp_path):
    return shutil.copytree(original / "data", tmp_path / "data")


def contents(folder):
    return {path: path.is_file() and hash_file(path) for path in folder.rglob("*")}


def test_features_are_stored_with_their_masks_and_reported(data, sessions):
    prepared = PreparedDataset(data)
    assert [entry.split for entry in prepared.entries.values()] == ["test", "train", "dev"]
    values, mask = next(stored_blocks(prepared, open_stream(prepared, "state")))
    kept = np.frombuffer(mask, bool)
    assert np.flatnonzero(~kept).tolist() == list(range(300, 339))  # 8 s after the break
    stored = np.frombuffer(values, np.float32).reshape(-1, 4, 3)[kept, 3]
    np.testing.assert_array_equal(stored, dense_targets(sessions[0].views[0], Protocol())[:-2][kept])
    assert "total,1125,1119,0,6,0,117,1002" in (data / "imports/stream-state/tables/rows.csv").read_text()


def test_a_stream_can_be_imported_again_but_not_changed(data, original):
    floorjax("features", data=data, source=original / "omni", shape="4,3", **DECLARED)
    assert "pick a new name" in refusal("features", data=data, source=original / "omni", **DECLARED)


def test_boxes_make_tracks_that_are_not_privileged(data, sessions, capsys):
    floorjax("features", data=data, boxes="heads")
    stream = open_stream(PreparedDataset(data), "tracks")
    assert not stream.spec.privileged and stream.people["Session_1"] == sessions[0].views[0].others
    floorjax("features", data=data)
    assert '{"boxes": "heads"}' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"context_ms": 0}, "say --privileged"),
        ({"privileged": "no"}, "--context_ms"),
        (DECLARED | {"privileged": "perhaps"}, "privileged"),
        (DECLARED | {"name": "mine"}, "needs a --kind"),
        (DECLARED | {"name": "../up", "kind": "vector"}, "name"),
    ],
)
def test_an_import_must_say_what_it_is(data, original, flags, message):
    assert message in refusal("features", data=data, source=original / "omni", **flags)


def with_nan(path):
    np.save(path, np.where(np.arange(ROWS)[:, None] == 200, np.nan, np.ones((ROWS, 3))))


def oversized(path):
    np.lib.format.open_memmap(path, "w+", np.float32, (10**9, 3))  # sparse, so it takes no space


@pytest.mark.parametrize("flag", ["source", "targets"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("0,1,0\n"),
        lambda path: np.save(path, np.full((ROWS, 3), None)),
        lambda path: path.unlink(),
        with_nan,
        oversized,
    ],
)
def test_a_bad_array_leaves_the_data_as_it_was(data, sessions, tmp_path, flag, spoil):
    folder, before = save_each(tmp_path / "arrays", sessions, np.array), contents(data)
    spoil(folder / "Session_12.npy")
    declared = DECLARED | {"name": "vision"} if flag == "source" else {}
    assert "Session_12" in refusal("features", data=data, **{flag: folder}, **declared)
    (folder / "Session_12.npy").unlink(missing_ok=True)
    assert contents(data) == before


@pytest.mark.parametrize("content", ["half", b"", b"[3]", b"\x93NUMPY\x01\x00\x81\x8d", "huge"])
@pytest.mark.parametrize("corpus", ["easycom", "ego4d", "rttm"])
def test_a_bad_annotation_file_prepares_nothing(sessions, tmp_path, corpus, content):
    source = tmp_path / "source"
    if corpus == "easycom":
        path = next(write_easycom(source, sessions[0]).rglob("Speech*/*/00*.json"))
    else:
        path = write_ego4d(source / "av_val.json", sessions[:1]) if corpus == "ego4d" else source / "all.rttm"
        write_rttm(source, sessions)
    with path.open("r+b") as file:
        file.truncate({"half": 275, "huge": 3 << 30}.get(content, 0))
        file.write(content if isinstance(content, bytes) else b"")
    assert path.name in refusal("prepare", corpus=corpus, source=source, out=tmp_path / "data")
    path.unlink()
    assert not (tmp_path / "data").exists()


def test_own_targets_replace_ours_and_say_how_far_they_differ(data, sessions, tmp_path, capsys):
    late = save_each(tmp_path / "late", sessions, lambda targets: np.roll(targets, 1, axis=0)[:-1])
    before, view = PreparedDataset(data).fingerprint, sessions[0].views[0]
    floorjax("features", "--compare_only", data=data, targets=late)
    assert PreparedDataset(data).fingerprint == before
    *_, differing, _, _, _, _, trimmed, kept, lag = capsys.readouterr().out.split()
    ours = [dense_targets(each.views[0], Protocol()) for each in sessions]
    changed = sum((np.roll(each, 1, axis=0) != each)[:-1].any(axis=1).sum() for each in ours)
    assert (differing, trimmed, kept, lag) == (f"{100 * changed / (3 * ROWS):.1f}", "0", "3", "1")
    for _ in range(2):
        floorjax("features", data=data, targets=late)
    assert (
        PreparedDataset(data).fingerprint != before
        and f"{differing}% of rows" in PreparedDataset(data).manifest.caveats[-1]
    )
    np.testing.assert_array_equal(PreparedDataset(data).targets(view), [*np.load(late / "Session_1.npy"), ours[0][-1]])
    assert "other targets" in refusal("features", data=data, targets=save_each(tmp_path / "same", sessions, np.array))


def test_swapped_target_columns_are_refused(data, sessions, tmp_path):
    swapped = save_each(tmp_path / "swapped", sessions, lambda targets: targets[:, [0, 2, 1]])
    assert "look swapped" in refusal("features", data=data, targets=swapped)


def as_lstr(targets):
    """Perfect, but wrong wherever LSTR would have leaked."""
    saved = np.repeat(targets[:, :, None], 10, axis=2)
    for column in range(10):
        saved[: 40 + column, :, column] = 1 - saved[: 40 + column, :, column]
    return saved


@pytest.mark.parametrize(
    ("layout", "make"), [("floorjax", ahead), ("miniroad", lambda targets: ahead(targets)[:-10]), ("lstr", as_lstr)]
)
def test_earlier_runs_on_test_alone_pass_the_gate_as_exploratory(data, sessions, tmp_path, monkeypatch, layout, make):
    monkeypatch.setattr("floorjax.report.evaluation.write_report", lambda *_: None)  # its figures take seconds
    save_each(tmp_path / "old/pred", sessions[:1], make)
    flags = {"data": data, "split": "test", "predictions": tmp_path / "old", "layout": layout, "out": tmp_path / "out"}
    assert "--exploratory" in refusal("evaluate", **flags) and not read_ledger(data)
    floorjax("evaluate", "--exploratory", **flags)
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["exploratory"] and summary["dense"]["mean_map"] == pytest.approx(1)
    assert [entry["kind"] for entry in read_ledger(data)] == ["exploratory"]


def test_egospeaks_layout_brings_its_features_and_keeps_easycoms_dev_session(sessions, tmp_path):
    for folder in ("target_perframe", "rgb_kinetics_resnet50"):
        save_each(tmp_path / "EasyCom" / folder, sessions, np.array)
    names = [f"Session_{number}" for number in range(1, 13)]
    save_json(tmp_path / "data_info.json", {"EasyCom": {"train_session_set": names[3:], "test_session_set": names[:3]}})
    floorjax("prepare", corpus="egospeak", source=tmp_path / "EasyCom", out=tmp_path / "data")
    prepared = PreparedDataset(tmp_path / "data")
    assert [entry.split for entry in prepared.entries.values()] == ["test", "train", "dev"]
    assert open_stream(prepared, "vision").spec.shape == (3,)
    assert "not told apart" in (tmp_path / "data/counts/report.html").read_text()


def test_ego4d_takes_dev_out_of_train(sessions, tmp_path):
    write_ego4d(tmp_path / "av_val.json", sessions[:1])
    write_ego4d(tmp_path / "av_train.json", sessions[1:])
    floorjax("prepare", corpus="ego4d", source=tmp_path, out=tmp_path / "data")
    first, *rest = (entry.split for entry in PreparedDataset(tmp_path / "data").entries.values())
    assert first == "test" and sorted(rest) == ["dev", "train"]


def test_a_split_with_no_positives_and_recordings_shorter_than_the_horizon(tmp_path):
    turns = [("a", "W", 1), ("a", "B", 3), ("quiet", "W", 0), ("quiet", "B", 9), ("brief", "W", 0), ("blip", "W", 0)]
    (tmp_path / "x.rttm").write_text("".join(f"SPEAKER {r} 1 {t} 1 <NA> <NA> {who} <NA>\n" for r, who, t in turns))
    (tmp_path / "x.uem").write_text("a 1 0 20\nquiet 1 5 20\nbrief 1 0 1\nblip 1 0 0.15")
    (tmp_path / "split.csv").write_text("a,train\nquiet,dev\nbrief,dev\nblip,dev")
    data = tmp_path / "data"
    floorjax("prepare", corpus="rttm", source=tmp_path, wearer="W", split=tmp_path / "split.csv", out=data)
    (tmp_path / "old/pred").mkdir(parents=True)
    for name, rows in {"quiet": 100, "brief": 5, "blip": 0}.items():
        np.save(tmp_path / "old/pred" / name, np.full((rows, 10, 3), 0.5))
    floorjax("evaluate", data=data, predictions=tmp_path / "old", timing="post", out=tmp_path / "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["response"]["events"] == 1 and summary["response"]["ap_2s"] is summary["yield"]["mean_ap"] is None


def test_a_corpus_past_the_limit_is_refused(tmp_path):
    (tmp_path / "x.rttm").write_text("".join(f"SPEAKER r{n} 1 170000 1 <NA> <NA> W <NA>\n" for n in range(500)))
    assert "the limit is 20000" in refusal("prepare", corpus="rttm", source=tmp_path, out=tmp_path / "data")


def test_another_corpuss_settings_are_refused(tmp_path):
    assert "--corpus=rttm do not apply" in refusal("prepare", corpus="easycom", source=tmp_path, wearer=3, out=tmp_path)
