import numpy as np
import pytest

from floorjax.sentiment import files
from floorjax.sentiment.audit import audit, read_splits
from floorjax.sentiment.clips import fit_norm_stats, joined, standardised
from floorjax.sentiment.files import FeatureFile
from tests.helpers import floorjax, refusal


def marks(mask):
    return "".join(".x"[int(on)] for on in mask)


def one_clip(**fields):
    audio = np.array([[[0, 0], [1, -np.inf], [np.nan, np.nan], [3, 4], [0, 0], [9, 9]]])
    tokens = np.array([[[7] * 6, [1, 1, 1, 1, 1, 0], [0] * 6]])
    return {"text": np.ones((1, 6, 3)), "text_bert": tokens, "audio": audio, "vision": np.zeros((1, 6, 1)), **fields}


def test_masks_come_from_the_attention_mask_zero_rows_and_non_finite_values(saved):
    clips = FeatureFile(saved(one_clip())).clips("all", labelled=False)
    assert [marks(stream.mask[0]) for stream in clips.streams.values()] == ["xxxxx.", ".x.x..", "......"]
    norm_stats = fit_norm_stats(clips)
    np.testing.assert_allclose(norm_stats["audio"], [[2, 4], [1.4826, 1]])
    scaled = standardised(clips, norm_stats).streams["audio"].values[0].astype(float)
    np.testing.assert_allclose(scaled, [[0, 0], [-0.674, 0], [0, 0], [0.674, 0], [0, 0], [0, 0]], atol=0.005)

    found = audit({"all": clips})
    assert found.splits["all"]["missing_share"] == {"text": 0, "audio": 0.6, "vision": 1}
    assert found.splits["all"]["clips_without"] == {"text": 0, "audio": 0, "vision": 1}
    assert found.splits["all"]["non_finite_values"] == 3
    assert "1 audio or vision rows lie past" in found.warnings()[0] and "any observed vision" in found.warnings()[1]


def test_a_clip_with_no_text_keeps_its_audio(saved):
    clips = FeatureFile(saved(one_clip(text_bert=np.zeros((1, 3, 6))))).clips("all", labelled=False)
    assert (marks(clips.streams["text"].mask[0]), marks(clips.streams["audio"].mask[0])) == ("......", ".x.x.x")


def test_splits_that_are_padded_to_different_lengths_can_be_joined(saved):
    short = {name: values[..., :3] if name == "text_bert" else values[:, :3] for name, values in one_clip().items()}
    file = FeatureFile(saved({"train": one_clip(), "valid": short}))
    clips = joined([file.clips(split, labelled=False) for split in file.splits])
    assert [marks(mask) for mask in clips.streams["text"].mask] == ["xxxxx.", "xxx..."]
    assert clips.lengths.tolist() == [5, 3] and clips.streams["audio"].values.shape == (2, 6, 2)


def test_other_spellings_of_a_file_give_the_same_clips(documents, saved, tmp_path):
    valid = documents[0]["valid"]
    expected = FeatureFile(saved(documents[0])).clips("valid", labelled=True)
    respelled = valid | {
        "id": np.array(valid["id"], "S")[:, None],
        "audio": valid["audio"].tolist(),
        "text_bert": valid["text_bert"].astype(np.float32),
        "regression_labels": valid["regression_labels"][:, None, None],
    }
    np.savez_compressed(tmp_path / "clips.npz", **{f"valid_{key}": value for key, value in valid.items()})
    for path in (saved({"Dev": respelled, "notes": {"made": 1}}, "other.pkl"), tmp_path / "clips.npz"):
        found = FeatureFile(path).clips("valid", labelled=True)
        np.testing.assert_equal(vars(found), vars(expected))


def test_ratings_from_1_to_5_become_intensities(saved):
    for rating, intensity in ((1, -3), (3, 0), (4.5, 2.25)):
        assert FeatureFile(saved(one_clip(label=[rating]))).clips("all", labelled=True).labels == [intensity]


def test_the_audit_finds_shared_videos_and_reads_no_test_label(documents, saved, capsys):
    aligned = documents[0]
    assert not any(audit(read_splits(FeatureFile(saved(aligned)))).shared_videos.values())
    aligned["test"]["id"][0], aligned["test"]["regression_labels"] = "simulated-train-1$_$9", "unreadable"
    aligned["valid"]["id"][1] = aligned["valid"]["id"][0]
    floorjax("sentiment", "audit", aligned=saved(aligned))
    printed = capsys.readouterr().out
    assert "LEAK: train and test share 1 source videos (simulated-train-1)" in printed and "unread" in printed
    assert "valid: 1 clips repeat an earlier clip's ID" in printed


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("vision", None, "valid split: has no vision"),
        ("regression_labels", None, "has no regression_labels"),
        ("regression_labels", lambda y: y[1:], "not one number for each of 8 clips"),
        ("regression_labels", lambda y: y * np.nan, "but clip simulated-valid-0$_$0 has nan"),
        ("regression_labels", lambda y: y + 7, "must lie in [-3, 3]"),
        ("audio", lambda x: x[:, 0], "audio has shape (8, 16)"),
        ("audio", lambda x: np.tile(x, (1, 2, 1)), "is this the unaligned file?"),
        ("audio", lambda x: x[..., 1:], "widths differ"),
        ("audio", lambda x: [x[0][1:], *x[1:]], "audio is not a whole, rectangular array"),
        ("text_bert", lambda x: x[:, ::-1][:, [0, 2, 1]], "must be the attention mask"),
        ("text_bert", lambda x: x[:, :2], "text_bert has shape"),
        ("id", lambda ids: [], "for at least one clip"),
    ],
)
def test_a_bad_field_is_named(documents, saved, key, change, message):
    valid = documents[0]["valid"]
    value = valid.pop(key)
    valid |= {key: change(value)} if change else {}
    found = refusal("sentiment", "audit", aligned=saved(documents[0]))
    assert "clips.pkl" in found and message in found


def test_a_bad_file_is_named(documents, saved, tmp_path, monkeypatch):
    def audited(path):
        return refusal("sentiment", "audit", aligned=path)

    assert "no such file" in audited(tmp_path / "absent.pkl")
    assert "expected splits" in audited(saved([1, 2]))
    assert "more than one valid split" in audited(saved(documents[0] | {"dev": documents[0]["test"]}))
    assert "not a whole .npz" in audited(saved({}, "clips.npz"))
    np.savez(tmp_path / "objects.npz", audio=np.array([{}], object))
    assert "audio is not a whole" in audited(tmp_path / "objects.npz")
    monkeypatch.setattr(files, "MAX_POSITIONS", 11)
    assert "more than the limit of 11" in audited(saved(documents[0]))
    monkeypatch.setattr(files, "MAX_FILE_GIB", 0)
    assert "larger than the limit" in audited(saved(documents[0]))
