import numpy as np

from floorjax.features.geometry import box_geometry
from floorjax.timeline.recording import BOX
from tests.helpers import conversation


def geometry(boxes, **fields):
    return box_geometry(conversation(duration=1200, **fields).views[0], np.array(boxes, BOX), slots=3)


def test_a_gapped_track_is_masked_and_does_not_move_across_its_gap_or_a_break():
    boxes = [
        (1, start, start + 100, (x, 10, x + 20, 20)) for start, x in [(0, 0), (100, 20), (200, 30), (600, 70), (800, 0)]
    ]
    block = geometry(boxes, image_size=(100, 50), spans=((0, 800), (800, 1200)))
    assert block.people == ("B", "C") and np.argwhere(block.mask).tolist() == [[0, 1], [1, 1], [3, 1], [4, 1]]
    expected = [
        [x, 0.3, 0.2, 0.2, dx, 0, seen] for x, dx, seen in [(0.2, 0, 1), (0.4, 0.2, 0.5), (0.8, 0, 0.5), (0.1, 0, 0.5)]
    ]
    np.testing.assert_allclose(block.values[block.mask], expected, atol=1e-6)


def test_later_frames_change_nothing_before_them():
    rng = np.random.default_rng(0)
    boxes = [(0, start, start + 50, rng.uniform(0, 3000, 4)) for start in range(0, 1250, 50)]
    whole, cut = geometry(boxes), geometry(boxes[:12])
    np.testing.assert_array_equal(whole.values[:3], cut.values[:3])
    assert whole.mask[3:, 0].all() and not cut.mask[3:].any()


def test_no_visible_face_is_all_masked():
    assert not geometry([]).mask.any()
