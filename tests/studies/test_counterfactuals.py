import numpy as np

from floorjax.studies.person_set import counterfactuals
from floorjax.transforms.masked import Masked, NormStats
from floorjax.transforms.missing import Masking, with_random_blocks


def test_the_floor_holder_copies_the_next_visible_person_by_id():
    # Slots 0, 1, 2 hold IDs of rank 2, 0, 1. Rows: all seen; next one unseen; cyclic; alone; holder unseen.
    mask = np.array([[1, 1, 1], [1, 1, 0], [1, 1, 1], [0, 1, 0], [1, 0, 1]], bool)[None]
    holder = np.eye(3, dtype=bool)[[1, 1, 0, 1, 1]][None]
    values = np.broadcast_to(np.arange(3.0)[:, None], (1, 5, 3, 1))
    changed = counterfactuals.wrong_person(Masked(values, mask), holder, np.broadcast_to([2, 0, 1], mask.shape))
    seen = np.where(changed.mask, changed.values[..., 0], -1)[0]
    assert seen.tolist() == [[0, 2, 2], [0, 0, -1], [1, 1, 2], [-1, -1, -1], [0, -1, 2]]


def test_a_delay_is_the_same_in_any_chunks():
    values, waiting, out = (
        np.arange(1.0, 8).reshape(1, 7, 1, 1),
        Masked(np.zeros((1, 3, 1, 1)), np.zeros((1, 3, 1), bool)),
        [],
    )
    for chunk in np.split(values, [2, 6], axis=1):
        late, waiting = counterfactuals.delayed(Masked(chunk, np.ones(chunk.shape[:3], bool)), waiting)
        out += np.where(late.mask, late.values[..., 0], -1).ravel().tolist()
    assert out == [-1, -1, -1, 1, 2, 3, 4]


def test_block_masking_hides_stretches_and_keeps_the_rows_valid():
    present = Masked(np.ones((400, 40, 2)), np.ones((400, 40), bool))
    inputs = {
        "state": present,
        "audio": present,
        "tracks": Masked(np.ones((400, 40, 3, 2)), np.ones((400, 40, 3), bool)),
    }
    norm_stats = dict.fromkeys(inputs, NormStats(np.full(2, 7.0), np.ones(2)))
    masked = with_random_blocks(inputs, norm_stats, Masking(chance=0.5, max_share=0.4), np.random.default_rng(0))
    assert (masked["state"].values == 1).all() and masked["audio"].mask.all()
    np.testing.assert_allclose([(masked["audio"].values == 7).mean(), (~masked["tracks"].mask).mean()], 0.1, atol=0.02)
