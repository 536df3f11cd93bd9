import dataclasses
import io
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.features.imported import Declaration, ImportedStream
from tests.helpers import conversation

ROWS = 50
TALK = conversation()
VALUES = np.arange(ROWS * 6, dtype=np.float32).reshape(ROWS, 2, 3) % 251  # exact in every dtype
TRACKS = {"values": VALUES, "mask": np.ones((ROWS, 2), bool), "people": ["C", "B"]}


def save(folder, content, name="talk"):
    folder.mkdir(exist_ok=True)
    if isinstance(content, dict):
        np.savez_compressed(folder / name, **content)
    else:
        np.save(folder / f"{name}.npy", content)


def imported(folder, content=None, recordings=(TALK,), **declared):
    """The stream, and the values and mask of all its blocks."""
    if content is not None:
        save(folder, content)
    stream = ImportedStream(recordings, folder, Declaration(**{"privileged": False, "context_ms": 0, **declared}))
    blocks = list(stream.blocks())
    return stream, np.concatenate([each.values for each in blocks]), np.concatenate([each.mask for each in blocks])


def spoiled(row, value=np.nan):
    values = VALUES.copy()
    values[row, 1, 2] = value
    return values


@pytest.mark.parametrize(
    ("content", "declared", "dtype"),
    [
        (VALUES.astype(np.float16), {}, "float16"),
        (VALUES.astype(ml_dtypes.bfloat16), {}, "bfloat16"),
        (VALUES.astype(ml_dtypes.bfloat16).view(np.int16), {"dtype": "bfloat16"}, "bfloat16"),
        (VALUES.astype(">f8"), {}, "float32"),
        (VALUES, {"dtype": "float16"}, "float16"),
        (np.asfortranarray(VALUES), {}, "float32"),
        (VALUES.reshape(ROWS, 6), {"shape": (2, 3)}, "float32"),
        ({"arr_0": VALUES}, {}, "float32"),
        ({"values": np.asfortranarray(VALUES), "valid": np.ones(ROWS)}, {}, "float32"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content, declared, dtype):
    stream, values, mask = imported(tmp_path, content, **declared)
    assert stream.spec.dtype == dtype and mask.all()
    np.testing.assert_array_equal(values.astype(np.float32), VALUES)


def test_flat_omni_states_are_four_layers(tmp_path):
    assert imported(tmp_path, np.zeros((ROWS, 8192), np.float16))[0].spec.shape == (4, 2048)


@given(
    st.sampled_from(["start", "end"]),
    st.integers(0, 2500),
    st.integers(-3, 3),
    st.integers(3000, 6000),
    st.sampled_from([0, 130, 1000]),
    st.sampled_from([6, 42, 6000]),
)
def test_a_row_is_kept_exactly_when_its_inputs_lie_in_its_span(
    tmp_path_factory, cutoff, context, extra, cut, gap, block
):
    """Each saved row holds its own cutoff in seconds."""
    spans = ((0, cut), (cut + gap, 10_000))
    times = (np.arange(ROWS + extra) + (cutoff == "end")) * 200
    saved = np.repeat(times[:, None], 6, axis=1).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("floorjax.features.imported._BLOCK_VALUES", block)
        options = {"cutoff": cutoff, "context_ms": context, "name": "vision"}
        stream, values, mask = imported(tmp_path_factory.mktemp("f"), saved, [conversation(spans=spans)], **options)
    for row, end in enumerate(range(200, 10_001, 200)):
        reach = end + 200 * (cutoff == "start" and end < 10_000)
        inside = any((not start or start <= end - max(context, 200)) and reach <= stop for start, stop in spans)
        assert mask[row] == (inside and end in times)
        assert not mask[row] or values[row, 0] == end
    placed = stream.placements[0]
    assert placed.usable == mask.sum() == ROWS - placed.absent - placed.near_break
    assert placed.trimmed == (times > 10_000).sum()


def test_a_recording_shorter_than_the_context_is_kept(tmp_path):
    assert imported(tmp_path, VALUES[:4], [conversation(duration=900)], context_ms=8000)[2].tolist() == [True] * 4


def test_validity_rows_mask_and_excuse_their_values(tmp_path):
    save(tmp_path / "valid", np.arange(ROWS) != 9)
    stream, _, mask = imported(tmp_path, {"values": spoiled(7), "valid": np.arange(ROWS) != 7})
    assert np.flatnonzero(~mask).tolist() == [7, 9] and stream.placements[0].invalid == 2


def test_tracks_keep_their_gaps_and_lose_unused_slots(tmp_path):
    mask = np.ones((ROWS, 3), bool) & [False, True, True]
    mask[10:20, 2] = False
    values = np.where(mask[..., None], np.concatenate([VALUES[:, :1], VALUES], axis=1), np.nan)
    save(tmp_path, {"values": VALUES[:, :1], "mask": np.ones((ROWS, 1)), "people": [-1]}, "other")
    content = {"values": values, "mask": mask, "people": ["", "C", "B"]}
    stream, stored, seen = imported(tmp_path, content, [TALK, conversation(name="other")], name="tracks")
    assert {block.key: block.people for block in stream.blocks()} == {"talk": ("C", "B"), "other": ("-1",)}
    np.testing.assert_array_equal(seen, np.concatenate([mask[:, 1:], [[True, False]] * ROWS]))
    np.testing.assert_array_equal(stored[:ROWS][mask[:, 1:]], VALUES[mask[:, 1:]])


def test_views_share_a_recordings_file_and_never_see_their_own_track(tmp_path):
    meeting = [dataclasses.replace(TALK, wearers=("B", "W"))]
    assert not imported(tmp_path / "a", VALUES, meeting)[0].spec.per_view
    save(tmp_path / "a", VALUES + 1, "talk.W")
    np.testing.assert_array_equal(imported(tmp_path / "a", None, meeting)[1], np.concatenate([VALUES, VALUES + 1]))
    tracks = imported(tmp_path / "b", TRACKS, meeting, name="tracks")[0]
    assert {block.key: block.people for block in tracks.blocks()} == {"talk.B": ("C",), "talk.W": ("C", "B")}


@pytest.mark.parametrize(
    ("content", "declared", "message"),
    [
        (np.repeat(VALUES, 4, axis=0), {}, "20.00 rows a second"),
        (VALUES[:-4], {}, "covers 46 rows where the recording has 50"),
        (VALUES, {"shape": (2, 4)}, r"rows of shape \(2, 3\), but --shape is \(2, 4\)"),
        (VALUES, {"shape": (3, 2)}, "--shape is"),
        (VALUES[:, 0, 0], {}, r"has shape \(50,\)"),
        (spoiled(31), {}, "row 31 is not finite"),
        (spoiled(31, np.inf), {"cutoff": "start"}, "row 31 is not finite"),
        (spoiled(5, 1e6), {"dtype": "float16"}, "row 5 is not finite as float16"),
        (VALUES.astype(np.int16), {}, "--dtype=bfloat16"),
        (VALUES.astype(str), {}, "not float16"),
        (VALUES.astype(object), {}, "pickled"),
        ({"values": VALUES.astype(object)}, {}, "pickled"),
        ({"a": VALUES, "b": VALUES}, {}, "under 'values'"),
        ({"values": VALUES, "is_valid": np.ones(ROWS)}, {}, "is_valid is not among"),
        ({"values": VALUES, "valid": np.arange(ROWS)}, {}, "row 2 holds 2"),
        ({"values": VALUES, "valid": np.ones(ROWS - 1)}, {}, "flags of"),
        (TRACKS, {}, "flags of"),
        (VALUES, {"name": "tracks"}, "tracks need an .npz"),
        (TRACKS | {"people": ["B", "B"]}, {"name": "tracks"}, "same participant"),
        (TRACKS | {"people": [0, 1]}, {"name": "tracks"}, "participants are B, C, W"),
    ],
)
def test_refusals_name_the_file(tmp_path, content, declared, message):
    with pytest.raises(FloorjaxError, match=f"talk.np.*{message}"):
        imported(tmp_path, content, **declared)


def test_the_odd_file_out_and_a_missing_recording_are_named(tmp_path):
    recordings = [conversation(name=name) for name in "abc"]
    save(tmp_path, VALUES[..., :2], "a")
    save(tmp_path, VALUES, "b")
    with pytest.raises(FloorjaxError, match=r"no \.npy or \.npz file for c$"):
        imported(tmp_path, None, recordings)
    save(tmp_path, VALUES.reshape(ROWS, 6), "c")
    with pytest.raises(FloorjaxError, match=r"a.npy: has rows of shape \(2, 2\), but most files have \(2, 3\)"):
        imported(tmp_path, None, recordings)


@settings(max_examples=300)
@given(
    st.sampled_from([np.save, np.savez, np.savez_compressed]), st.integers(-90, 200), st.integers(0, 255), st.booleans()
)
def test_any_damage_is_read_or_refused(tmp_path_factory, writer, place, byte, truncate):
    buffer = io.BytesIO()
    writer(buffer, VALUES)
    content = bytearray(buffer.getvalue())
    content[place] = byte
    folder = tmp_path_factory.getbasetemp() / f"damaged_{writer.__name__}"
    folder.mkdir(exist_ok=True)
    (folder / ("talk.npy" if writer is np.save else "talk.npz")).write_bytes(content[:place] if truncate else content)
    try:
        assert len(imported(folder)[1]) == ROWS and not truncate
    except FloorjaxError as error:
        assert "talk.np" in str(error)


@pytest.mark.parametrize("zipped", [False, True])
def test_memory_is_far_below_the_size_of_one_file(tmp_path, monkeypatch, zipped):
    monkeypatch.setattr("floorjax.features.imported._BLOCK_VALUES", 1 << 16)
    values = np.zeros((1000, 4096), np.float32)
    save(tmp_path, {"values": values} if zipped else values)
    tracemalloc.start()
    stream = ImportedStream([conversation(duration=200_000)], tmp_path, Declaration(privileged=False, context_ms=0))
    assert sum(len(block.mask) for block in stream.blocks()) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 4
