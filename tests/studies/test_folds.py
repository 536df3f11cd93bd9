import pytest

from floorjax.configs import ami_gaze, loss_structure
from floorjax.store.prepared import Entry, PreparedDataset
from floorjax.studies.folds import pretraining_fold, study_folds

#             name, split, group, people, has gaze
RECORDINGS = [
    ("a1", "train", "a", "pq", True),
    ("a2", "train", "a", "pr", True),
    ("b1", "train", "b", "rs", True),
    ("c1", "dev", "c", "tu", True),
    ("d1", "train", "d", "vw", True),
    ("e1", "train", "e", "xy", False),
    ("f1", "train", "f", "tz", False),
    ("g1", "test", "g", "mn", True),
]


@pytest.fixture
def data():
    blank = {"rows": 1, "row_spans": (), "views": (), "has_addressees": True}
    entries = [
        Entry(name=n, split=s, group=g, identities=tuple(p), has_gaze=x, **blank) for n, s, g, p, x in RECORDINGS
    ]
    data = PreparedDataset.__new__(PreparedDataset)
    data.entries, data.manifest = (
        {entry.name: entry for entry in entries},
        type("Manifest", (), {"recordings": entries}),
    )
    return data


def test_nobody_from_the_left_out_group_reaches_its_fold(data):
    config = ami_gaze.get_config("ami")
    folds = study_folds(config, data)
    assert [(fold.scored, fold.train) for fold in folds] == [
        (["a1", "a2"], ["d1", "c1"]),
        (["b1"], ["a1", "d1", "c1"]),
        (["d1"], ["a1", "a2", "b1", "c1"]),
        (["c1"], ["a1", "a2", "b1", "d1"]),
    ]
    assert pretraining_fold(config, data, folds[0]).train == ["e1"]


def test_epochs_are_selected_inside_the_fold(data):
    for fold in study_folds(ami_gaze.get_config("ami").changed({"selection": "dev"}), data):
        assert fold.dev and len({*fold.train, *fold.dev, *fold.scored}) == len([*fold.train, *fold.dev, *fold.scored])


def test_a_fixed_budget_leaves_dev_alone_only_where_there_is_no_test(data):
    (fold,) = study_folds(loss_structure.get_config("ami"), data)
    assert "c1" in fold.train and not fold.scored
    data.manifest.recordings.pop()
    (fold,) = study_folds(loss_structure.get_config("ami"), data)
    assert "c1" not in fold.train and (fold.dev, fold.scored) == ((), ["c1"])
