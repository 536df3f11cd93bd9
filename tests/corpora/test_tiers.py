import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorjax.base.errors import FloorjaxError
from floorjax.corpora.elan import read_elan
from floorjax.corpora.speaker_tiers import TierSettings
from floorjax.corpora.textgrid import read_textgrid
from floorjax.timeline.recording import GROUP
from tests.layouts import write_elan, write_textgrid

TALK = {"Ana": [(1000, 3000, 'say "hi"'), (6000, 7000, "so")], "Ben": [(3400, 5000, "hi")], "Cy": [(6500, 9000, "no")]}
SPEECH = {name: [[start, end] for start, end, _ in own] for name, own in TALK.items()}
WORDS = [(time, time + 300, "word") for time in range(0, 9000, 1500)]


@pytest.fixture(params=["elan", "textgrid"])
def read(request, tmp_path):
    """Writes files, given as their stem and their tiers, and reads the folder."""

    def written(files, **settings):
        for stem, tiers in files.items():
            write_elan(tmp_path / f"{stem}.eaf", tiers)
            write_textgrid(tmp_path / f"{stem}.TextGrid", tiers, 10_000)
        return {"elan": read_elan, "textgrid": read_textgrid}[request.param](tmp_path, TierSettings(**settings))

    return written


def speech_of(corpus):
    (recording,) = corpus.recordings
    return {who: own.tolist() for who, own in recording.speech.items()}


def targets_of(corpus):
    return [spoken.target for spoken in corpus.recordings[0].utterances]


def test_speakers_are_read_and_the_rest_is_counted(read):
    others = {"Comments": [(0, 9000, "noisy")], "Ana gesture": WORDS, "Ben": [(0, 3400, "sil"), *TALK["Ben"]]}
    corpus = read({"talk": TALK | others, "blank": {"Ana": []}})
    assert speech_of(corpus) == SPEECH and corpus.recordings[0].utterances[0].text == 'say "hi"'
    notes = "\n".join(corpus.notes)
    assert "tiers Comments, Ana gesture are not read" in notes and "silence (--silence): 1" in notes
    assert "empty files, left out: 1 (blank)" in notes


@pytest.mark.parametrize(
    ("tiers", "cause"),
    [
        ({"A - words": WORDS, "B - words": WORDS}, "no tier is named like a speaker"),
        (TALK | {"Stage": [(0, 9000, "intro")], "Dee": WORDS}, "tier Dee lies within tier Stage"),
        (TALK | {"Dee": [(t, t + 500, "0011"[t // 500 % 4]) for t in range(0, 9000, 500)]}, "tier Dee has no pause"),
        (TALK | {name: [] for name in "DEFG"}, "coding template"),
    ],
)
def test_speakers_that_are_not_evident_are_listed(read, tiers, cause):
    with pytest.raises(FloorjaxError, match=rf"talk\.\w+: .*{cause}.*--speakers=TIER,TIER .*{next(iter(tiers))} \("):
        read({"talk": tiers})


def test_a_word_that_can_mark_silence_is_speech_where_it_is_rare(read):
    words = [(400 * n, 400 * n + 300, "pause" if n == 3 else "so") for n in range(21)]
    marked = [(0, 9000, "silent"), (9000, 9500, "sounding")]
    speech = speech_of(read({"talk": {"A": words, "B": marked}}))
    assert len(speech["A"]) == 21 and speech["B"] == [[9000, 9500]]


def test_flags_choose_the_tiers(read):
    files = {"talk": TALK | {"Stage": [(0, 4000, "a"), (6000, 9500, "b")], "Dee": WORDS, "Mute": []}}
    assert speech_of(read(files, speakers=["Ana", "B*", "Cy"])) == SPEECH
    corpus = read(files, drop_speakers=["Dee"], span_tier="Stage", wearer="Mute")
    assert speech_of(corpus) == SPEECH | {"Mute": []} and corpus.recordings[0].spans == ((0, 4000), (6000, 9500))
    with pytest.raises(FloorjaxError, match="--speakers: 'Anna' is not among"):
        read(files, speakers=["Anna"])


def test_one_file_a_speaker(read):
    files = {f"day_1_{name}": {"Speaker": own} for name, own in TALK.items()}
    files["day_1_Ben"]["addressee"] = [(3400, 5000, "Cy")]
    corpus = read(files)
    assert speech_of(corpus) == SPEECH and corpus.recordings[0].name == "day_1"
    assert targets_of(corpus) == [None, ("Cy",), None, None]


def test_files_that_are_not_evidently_one_recording_need_a_pattern(read):
    files = {f"{name}-talk": {"speech": own} for name, own in TALK.items()}
    with pytest.raises(FloorjaxError, match=r"not evident.*--file_pattern"):
        read(files)
    assert speech_of(read(files, file_pattern="{speaker}-{recording}")) == SPEECH


def test_a_tier_of_speakers_names(read):
    files = {"talk": {"who": [(1000, 3000, "Ana"), (3000, 3400, "sil"), (3400, 5000, "Ben")]}}
    with pytest.raises(FloorjaxError, match="--speaker_tier"):
        read(files)
    assert speech_of(read(files, speaker_tier="who")) == {"Ana": [[1000, 3000]], "Ben": [[3400, 5000]]}


def test_addressees_on_a_shared_tier_or_ones_own(read):
    shared = [
        (950, 2000, "Cy"),
        (2000, 3450, "ben"),
        (3450, 5000, "Ana and Cy"),
        (6400, 9000, "Ana"),
        (9500, 9900, "Cy"),
    ]
    corpus = read({"talk": TALK | {"Addressee": shared}})
    assert targets_of(corpus) == [("Ben",), (GROUP,), None, ("Ana",)] and corpus.recordings[0].has_addressees
    assert "addressee labels that end no turn, unused: 2 (talk)" in corpus.notes
    own = {"to Ana": [(1000, 3000, "none"), (6000, 7000, "Bem")], "to Cy": [(6500, 9000, "All")]}
    corpus = read({"talk": TALK | own}, addressee_tiers=["to *"])
    assert targets_of(corpus) == [(), None, None, (GROUP,)] and "'bem', who is no speaker" in corpus.notes[-1]
    with pytest.raises(FloorjaxError, match=r"most addressee labels \(adult\) are not its speakers"):
        read({"talk": TALK | {"addressee": [(1000, 3000, "adult")]}})


def test_someone_who_never_speaks_can_be_addressed(read):
    assert targets_of(read({"talk": TALK | {"Dee": [], "addressee": [(1000, 3000, "Dee")]}}))[0] == ("Dee",)


def test_a_dropped_speakers_addressees_go_with_them(read):
    corpus = read({"talk": TALK | {"Cy-addressee": [(6500, 9000, "Ben")]}}, drop_speakers=["Cy"])
    assert targets_of(corpus) == [None] * 3


def test_elan_participants_blank_annotations_and_media_origins(tmp_path):
    tiers = {"utt 1": [(0, 900, "")], "utt 2": [(1000, 2000, "hm")], "addressee@utt 1": [(0, 900, "utt 2")]}
    path = write_elan(tmp_path / "a.eaf", tiers, {"utt 1": "A", "utt 2": "B"}, [("c m.mp4", 500), ("mic.wav", 200)])
    (recording,) = read_elan(path, TierSettings(wearer="utt 2")).recordings
    assert recording.utterances[0] == ("A", 500, 1400, "", ("B",), "") and recording.wearers == ("B",)
    assert recording.spans == ((500, 2500),)
    assert recording.media == (("audio", "mic.wav", 300, 2500), ("video", "c m.mp4", 0, 2500))


def test_the_time_between_annotated_samples_is_not_silence(tmp_path):
    tiers = {"A": [(400_000, 401_000, "")], "B": [(402_000, 403_000, ""), (900_000, 901_000, "")]}
    corpus = read_elan(write_elan(tmp_path / "a.eaf", tiers))
    assert corpus.recordings[0].spans == ((395_000, 408_000), (895_000, 901_000))


@pytest.mark.parametrize("mode", ["normal", "short"])
def test_a_cut_textgrid_is_refused(tmp_path, mode):
    path = write_textgrid(tmp_path / "a.TextGrid", TALK, 10_000, mode)
    lines = path.read_text().splitlines()
    path.write_text("\r".join(lines))
    assert speech_of(read_textgrid(path)) == SPEECH
    for kept in range(1, len(lines)):
        path.write_text("\n".join(lines[:kept]))
        with pytest.raises(FloorjaxError, match=r"a\.TextGrid: not a whole TextGrid"):
            read_textgrid(path)


@given(st.booleans(), st.integers(0, 10**4), st.integers(0, 20), st.binary(max_size=4))
def test_any_damage_is_read_or_refused(tmp_path_factory, is_elan, place, cut, inserted):
    folder, tiers = tmp_path_factory.mktemp("tiers"), TALK | {"addressee@Ana": [(1000, 3000, "Ben")]}
    path = write_elan(folder / "a.eaf", tiers) if is_elan else write_textgrid(folder / "a.TextGrid", tiers, 10_000)
    at = place % len(content := path.read_bytes())
    path.write_bytes(content[:at] + inserted + content[at + cut :])
    try:
        assert len((read_elan if is_elan else read_textgrid)(path).recordings) <= 1
    except FloorjaxError as error:
        assert path.name in str(error)


def test_real_files(shared_data):
    formats = shared_data / "formats"
    assert speech_of(read_elan(formats / "two_speakers.eaf"))["A"][0] == [1420, 3860]
    with pytest.raises(FloorjaxError, match=r"not evident.*CHI \(Child, 67\).*code_periodic"):
        read_elan(formats / "many_tiers.eaf")
    chosen = TierSettings(speakers=("CHI", "FA*", "M?1"), span_tier="code_periodic", wearer="Child")
    (recording,) = read_elan(formats / "many_tiers.eaf", chosen).recordings
    assert recording.participants == ("CHI", "FA1", "FA2", "MA1", "MC1") and recording.wearers == ("CHI",)
    assert len(recording.utterances) == 222 and [end - start for start, end in recording.spans] == [60_000] * 15
    with pytest.raises(FloorjaxError, match=r"not evident.*CHI\* \(1\)"):
        read_textgrid(formats / "coded.TextGrid")
    coded = read_textgrid(formats / "coded.TextGrid", TierSettings(speakers=("CHI*", "MOT*")))
    assert speech_of(coded)["CHI*"] == [[1602, 2215]]
    consultations = read_textgrid(shared_data / "timing/primock57").recordings
    assert [each.participants for each in consultations] == [("doctor", "patient")] * 45
