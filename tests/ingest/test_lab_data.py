"""A lab's own annotation files, from `prepare` on: splits that cannot leak, shared folders, and tiers to check."""

import csv
import dataclasses
import errno
import shutil

import filelock
import numpy as np
import pytest
from pympi import Eaf, TextGrid

from floorjax import prepare
from floorjax.annotation.store import Selection, open_store
from floorjax.annotation.tiers import export_tiers
from floorjax.base.errors import FloorjaxError
from floorjax.configs import ami_gaze
from floorjax.corpora.textgrid import read_textgrid
from floorjax.ingest.media import find_media
from floorjax.input_pipeline.columns import label_column, stream_columns
from floorjax.protocol.addressees import floor_holder, rows_addressing
from floorjax.protocol.events import find_events
from floorjax.store.streams import add_stream, open_stream
from floorjax.studies.folds import study_folds
from tests.annotation.support import ANSWER, annotate, decide, mined
from tests.helpers import conversation, floorjax, meeting, refusal
from tests.layouts import speech_tiers, write_elan, write_rttm
from tests.media import write_movie, write_wav


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Two ELAN files with addressees. The dev recording is named "train"."""
    source = tmp_path_factory.mktemp("lab")
    for seed, name in enumerate(("train", "x")):
        write_elan(source / f"{name}.eaf", speech_tiers(meeting(name, 60, seed)), media=[(f"mic{seed}.wav", 0)])
        write_wav(source / f"mic{seed}.wav", np.zeros(3200), 16_000)
    (source / "split.csv").write_text("train,dev\nx,train\n")
    return prepare("elan", tmp_path_factory.mktemp("data"), source, source / "split.csv")


def test_a_splits_name_never_means_a_recording(lab):
    assert lab.select(["train"]) == ["x"] and lab.select(["dev"]) == ["train"]


def test_one_meeting_on_several_microphones_stays_together(tmp_path):
    talks = [conversation(("W", 600 + 100 * n, 2100), ("B", 2600, 5000), name=f"m{n}") for n in range(3)]
    twins = [dataclasses.replace(talk, name=f"{talk.name}_{mic}") for talk in talks for mic in "ab"]
    twins[1] = conversation(("C", 600, 2100), ("W", 2600, 5000), name="m0_b")  # under other names
    source = write_rttm(tmp_path / "source", twins)
    data = prepare("rttm", tmp_path / "data", source)
    assert len(data.names("dev")) == 2 and len({name[:2] for name in data.names("dev")}) == 1
    folds = study_folds(ami_gaze.get_config("rttm").changed({"recordings": "all"}), data)
    assert sorted(list(fold.scored) for fold in folds) == [[f"m{n}_a", f"m{n}_b"] for n in range(3)]
    (source / "s.csv").write_text("m0_a,train\nm1_a,train\nm0_b,test")
    with pytest.raises(FloorjaxError, match=r"s\.csv: m0_a is in train and m0_b is in test, but they have the same"):
        prepare("rttm", tmp_path / "parted", source, source / "s.csv")


def test_addressee_tiers_reach_the_headline(lab, tmp_path):
    (tmp_path / "pred").mkdir()
    for view in lab.views(["train"]):
        addressed = np.any(
            [rows_addressing(view, x, "wearer") & (floor_holder(view) == i) for i, x in enumerate(view.others)], axis=0
        )
        np.save(tmp_path / f"pred/{view.name}.npy", np.eye(3)[addressed.astype(int)][:, None].repeat(10, axis=1))
    floorjax("evaluate", data=lab.folder, predictions=tmp_path, out=tmp_path / "out")
    with (tmp_path / "out/tables/headline.csv").open() as file:
        knows_addressee, prevalence, *_ = (float(row["third-party false entries"]) for row in csv.DictReader(file))
    assert knows_addressee == 0 < prevalence


def test_a_dataset_does_not_grow_with_the_square_of_its_speakers(tmp_path):
    sizes = []
    for people in (3, 24):
        talk = conversation(*((f"s{n % people}", 1500 * n, 1500 * n + 900 + n) for n in range(200)), duration=300_000)
        data = prepare("rttm", tmp_path / f"data{people}", write_rttm(tmp_path / str(people), [talk]))
        sizes.append(sum(path.stat().st_size for path in data.folder.rglob("*")))
    assert sizes[1] < 8 * sizes[0]


def test_a_read_only_dataset_is_unpacked_in_the_users_cache(lab, tmp_path, monkeypatch):
    def acquire(lock, *args, original=filelock.FileLock.acquire, **options):
        if str(lock.lock_file).startswith(str(lab.folder)):  # file modes would not stop a test that runs as root
            raise OSError(errno.EROFS, "Read-only file system")
        return original(lock, *args, **options)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    shutil.rmtree(lab.folder / "cache", ignore_errors=True)
    stream = open_stream(lab, "activity")
    with monkeypatch.context() as read_only:
        read_only.setattr(filelock.FileLock, "acquire", acquire)
        mine = [label_column(lab), *stream_columns(lab, stream)]
        with pytest.raises(FloorjaxError, match="must write here, but it is read-only"):
            add_stream(lab, stream.spec, [])
    owners = [label_column(lab), *stream_columns(lab, stream)]
    assert all(tmp_path in x.path.parents for x in mine) and all(lab.folder in x.path.parents for x in owners)
    assert [x.path.read_bytes() for x in mine] == [x.path.read_bytes() for x in owners]
    monkeypatch.setattr(filelock.FileLock, "acquire", acquire)
    assert label_column(lab).path == owners[0].path


def test_timelines_are_as_open_to_others_as_the_rest(lab):
    assert (lab.folder / "timelines").stat().st_mode == (lab.folder / "streams").stat().st_mode


def test_linked_media_is_found_and_a_move_names_the_flag(lab, tmp_path, monkeypatch):
    assert find_media(lab, None)["x"][0].path.endswith("mic1.wav")
    moved = shutil.copytree(lab.manifest.media_folder, tmp_path / "deeper/media")
    monkeypatch.setattr(lab, "manifest", lab.manifest.model_copy(update={"media_folder": str(tmp_path / "gone")}))
    with pytest.raises(FloorjaxError, match=r"gone: no such folder.*--media"):
        find_media(lab, None)
    assert find_media(lab, tmp_path)["x"][0].path == str(moved / "mic1.wav")


def test_a_linked_videos_sound_stands_in_for_a_missing_file(tmp_path):
    tiers = {"A": [(0, 900, "")], "B": [(1000, 2000, "")]}
    source = write_elan(tmp_path / "a.eaf", tiers, media=[("gone.wav", 400), ("cam.mp4", 100)])
    write_movie(
        tmp_path / "cam.mp4", np.zeros((4, 16, 16, 3), np.uint8), 20, [(0, np.zeros(9600))], codecs=("mpeg4", "aac")
    )
    files = find_media(prepare("elan", tmp_path / "data", source), None)["a"]
    assert sorted(file[:3] for file in files) == [(kind, str(tmp_path / "cam.mp4"), 300) for kind in ("audio", "video")]


def test_a_mix_of_the_microphones_is_extracted_but_never_one_headset(tmp_path):
    source = write_elan(tmp_path / "a.eaf", {"A": [(0, 900, "")], "B": [(1000, 2000, "")]})
    data = prepare("elan", tmp_path / "data", source)
    write_wav(tmp_path / "a.Headset-0.wav", np.zeros(1600), 16_000)
    with pytest.raises(FloorjaxError, match="holds none of the media"):
        find_media(data, tmp_path)
    for name in ("a.mix-lapel.wav", "a.Mix-Headset.wav", "a.wav"):  # each is better than the last
        path = write_wav(tmp_path / name, np.zeros(1600), 16_000)
        assert [file.path for file in find_media(data, tmp_path)["a"]] == [str(path)]


def test_events_as_tiers(lab, tmp_path):
    events = [x for x in find_events(lab.recording("x").views[0], "pre", lab.protocol) if x.family == "response"]
    for _ in range(2):
        floorjax("events", data=lab.folder, format="elan", out=tmp_path)
    floorjax("events", data=lab.folder, split="x", out=tmp_path / "x.TextGrid")
    elan, praat = Eaf(tmp_path / "x.eaf"), TextGrid(tmp_path / "x.TextGrid")
    marks = [(start, label) for start, _, label in elan.get_annotation_data_for_tier("response@A")]
    assert marks == [(round(1000 * x), label) for x, _, label in praat.get_tier("response@A").get_intervals() if label]
    assert [start for start, _ in marks] == [event.anchor_ms for event in events]
    first = next(event for event in events if not event.excluded)
    assert (first.anchor_ms, f"{first.outcome}, bin {first.bin}, addressee {first.addressee}") in marks
    assert elan.media_descriptors[0]["MEDIA_URL"].endswith("mic1.wav")
    back = read_textgrid(tmp_path / "x.TextGrid").recordings[0]
    assert all(np.array_equal(back.speech[who], own) for who, own in lab.recording("x").speech.items())
    assert "holds one recording, not 2" in refusal("events", data=lab.folder, out=tmp_path / "all.eaf")
    assert "--overwrite" in refusal("events", data=lab.folder, timing="post", format="elan", out=tmp_path)


def test_annotation_items_as_tiers(tmp_path):
    folder = mined(tmp_path)
    annotate("prelabel", folder, rules=True)
    decide(folder, {ANSWER: "wearer_backchannel"})
    with open_store(folder) as store:
        assert export_tiers(store, Selection(), tmp_path / "all", "elan", False, False) == (10, 2)
        assert export_tiers(store, Selection(), tmp_path / "one.TextGrid", "textgrid", True, False) == (2, 2)
    first, second, _ = Eaf(tmp_path / "all/dinner.eaf").get_annotation_data_for_tier("wearer_entry@W")
    assert first == (3500, 3700, "confirmed: wearer_backchannel")
    assert second == (7000, 7200, "unreviewed; rule-based suggests wearer_backchannel")
    assert [x.name for x in TextGrid(tmp_path / "one.TextGrid").tiers] == [*"BCW", "int_yield@W", "wearer_entry@W"]
