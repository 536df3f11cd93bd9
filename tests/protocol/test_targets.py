import numpy as np

from floorjax.protocol.addressees import floor_holder
from floorjax.protocol.events import find_events
from floorjax.protocol.labels import person_labels, row_labels
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import dense_targets, valid_pairs
from floorjax.timeline.recording import GROUP
from tests.helpers import conversation


def test_half_a_bin_of_speech_counts_and_others_are_joined():
    speech = ("W", 100, 200), ("W", 301, 400), ("B", 400, 450), ("C", 550, 800), ("W", 600, 700)
    targets = dense_targets(conversation(*speech, duration=800).views[0], Protocol())
    assert targets.astype(int).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 1, 1]]


def test_a_pair_is_valid_only_inside_one_span():
    valid = valid_pairs(conversation(duration=1500, spans=((0, 600), (600, 1500))))
    assert valid.sum(axis=1).tolist() == [2, 1, 0, 3, 2, 1, 0]


def test_ami_dev_totals_match_the_published_counts(ami_dev):
    targets = np.concatenate([dense_targets(view, Protocol()) for each in ami_dev.values() for view in each.views])
    assert (len(targets), *targets.sum(axis=0)) == (678_200, 131_058, 158_236, 429_904)


def test_the_floor_holder_is_who_spoke_last_in_the_span():
    speech = ("C", 0, 300), ("B", 350, 600), ("C", 500, 600)
    view = conversation(*speech, duration=1200, spans=((0, 800), (800, 1200))).views[0]
    assert floor_holder(view).tolist() == [1, 0, 0, 0, -1, -1]


def test_an_event_labels_each_row_in_which_it_is_open():
    view = conversation(("B", 1000, 3050, ("W",)), ("W", 3500, 5000), ("B", 6000, 7000, (GROUP,))).views[0]
    labels = row_labels(view, dense_targets(view, Protocol()), find_events(view, "pre", Protocol()))
    assert labels["last_bin"][13:18, 0].tolist() == [0, 3, 2, 1, 0]
    assert np.flatnonzero(labels["is_source"][:, 0]).tolist() == [14, 34]
    assert np.flatnonzero(labels["addressed"]).tolist() == [14, 15, 16]


def test_only_a_single_known_target_is_an_addressee_label():
    targets = [("W",), ("C",), (GROUP,), ("W", "C"), (), None]
    view = conversation(*(("B", 200 * i, 200 * i + 200, x) for i, x in enumerate(targets)), duration=1400).views[0]
    labels = person_labels(view, view.others, 3, Protocol())[:, 0]
    assert labels["target"].tolist() == [3, 1, -1, -1, -1, -1, -1]
    assert labels["speaking"].tolist() == [True] * 6 + [False]


def test_the_pooled_label_says_whether_the_wearer_alone_is_addressed():
    speech = ("B", 0, 400, ("W",)), ("C", 200, 800, ("B",)), ("B", 800, 1000, ("W", "C")), ("W", 1000, 1200, ("B",))
    (view,) = conversation(*speech, duration=1400, has_addressees=True).views
    assert row_labels(view, dense_targets(view, Protocol()), [])["to_wearer"].tolist() == [1, 1, 0, 0, -1, -1, -1]
