import numpy as np
import pytest

from floorjax.base.errors import FloorjaxError
from floorjax.store.layouts import open_predictions

ROWS = 120


def truth(rows=ROWS):
    return np.random.default_rng(0).uniform(0.1, 0.9, (200, 10, 3)).astype(np.float32)[:rows]


def as_lstr_saves(by_source):
    """Replays LSTR's test loop. Whatever is not a forecast from exactly its horizon away is 1."""
    saved = np.zeros((len(by_source), 3, 10), np.float32)
    for source in range(39, len(by_source)):
        for horizon in range(1, 11):
            if source == 39:
                saved[: 39 + horizon, :, horizon - 1] = 1
            if source + horizon < len(saved):
                saved[source + horizon, :, horizon - 1] = by_source[source, horizon - 1]
    return saved


def opened(folder, array, layout, subfolder="pred"):
    (folder / subfolder).mkdir(exist_ok=True)
    np.save(folder / subfolder / "talk.npy", array)
    return open_predictions(folder, layout)("talk", ROWS)


def test_lstr_is_indexed_by_source_and_exactly_its_leaking_rows_are_masked(tmp_path):
    forecast = opened(tmp_path, as_lstr_saves(truth()), "lstr")
    source, horizon = np.ogrid[:ROWS, 1:11]
    np.testing.assert_array_equal(forecast.valid, (source >= 39) & (source + horizon < ROWS))
    np.testing.assert_array_equal(forecast.dense[forecast.valid], truth()[forecast.valid])
    assert forecast.dense.max() < 1


def test_horizons_past_the_end_do_not_move_an_event_score(tmp_path):
    forecast = opened(tmp_path, as_lstr_saves(truth()), "lstr")
    assert forecast.event_scores("yield", ROWS - 4)[-1] == pytest.approx(1 - truth()[ROWS - 4, :3, 1].min())


def test_a_short_lstr_file_masks_the_sources_that_lack_a_horizon(tmp_path, capsys):
    forecast = opened(tmp_path, as_lstr_saves(truth(ROWS - 2)), "lstr")
    assert forecast.valid[39 : ROWS - 12].all() and not forecast.valid[ROWS - 12 :].any()
    assert "masked" in capsys.readouterr().err


@pytest.mark.parametrize("subfolder", ["pred", "."])
def test_miniroad_lacks_its_last_ten_sources(tmp_path, subfolder):
    forecast = opened(tmp_path, truth()[:-10], "miniroad", subfolder)
    assert forecast.valid[:-10].all() and not forecast.valid[-10:].any()
    np.testing.assert_array_equal(forecast.dense[:-10], truth()[:-10])


def test_saved_validity_moves_with_its_predictions(tmp_path):
    flags = np.ones((ROWS, 10), bool)
    flags[70, 4] = False
    (tmp_path / "valid").mkdir()
    np.save(tmp_path / "valid" / "talk.npy", flags)
    valid = opened(tmp_path, as_lstr_saves(truth()), "lstr").valid
    assert np.argwhere(~valid[39:100]).tolist() == [[65 - 39, 4]]


@pytest.mark.parametrize("saved", [ROWS - 2, ROWS, ROWS + 2])
def test_our_own_layout_is_read_as_it_is_up_to_a_ragged_end(tmp_path, saved):
    forecast = opened(tmp_path, truth(saved), "floorjax")
    assert forecast.valid.all(axis=1).tolist() == [row < saved for row in range(ROWS)]
    np.testing.assert_array_equal(forecast.dense[:saved], truth()[:saved])


@pytest.mark.parametrize(
    ("array", "layout", "message"),
    [
        (truth()[:-10], "floorjax", "--layout=miniroad"),
        (as_lstr_saves(truth()), "floorjax", "--layout=lstr"),
        (truth()[:-5], "floorjax", "covers 115 rows"),
        (truth()[..., 0], "floorjax", "shape"),
        (truth(), "lstr", r"rows of \(3, 10\)"),
        (truth(), "miniroad", "covers 130 rows"),
        (truth()[:50], "miniroad", "2.50 rows a second"),
        (np.float32(1), "lstr", "shape"),
        (truth()[:-10] * 9, "miniroad", "row 0 .* not a probability"),
        (np.array([{}]), "lstr", "pickles are never loaded"),
    ],
)
def test_what_cannot_be_placed_is_refused(tmp_path, array, layout, message):
    with pytest.raises(FloorjaxError, match=f"talk.npy.*{message}"):
        opened(tmp_path, array, layout)
