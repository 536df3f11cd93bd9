import itertools

import av
import numpy as np
import pytest
from scipy.signal import resample_poly

from floorjax.base.errors import FloorjaxError
from floorjax.extraction.decoding import Media, whole_file
from floorjax.extraction.frames import Frame
from floorjax.extraction.windows import Bin, Window, span_windows
from floorjax.timeline.recording import MediaFile
from tests.media import write_movie, write_wav


def bins_of(path, **options):
    return list(Media(whole_file(path)).bins(**options))


def heard(bins):
    """Each row's 200 ms at 16 kHz, as extractors get it."""
    return [window.last_audio(200) for window in span_windows(bins, [range(10**9)], Window.empty(200, 0))]


def numbered(count):
    """Images whose red and green spell their index."""
    images = np.zeros((count, 16, 16, 3), np.uint8)
    images[..., 0], images[..., 1] = (part[:, None, None] for part in np.divmod(np.arange(count), 256))
    return images


def number(frame):
    return frame and int(np.asarray(frame.image())[0, 0] @ np.array([256, 1, 0]))


@pytest.mark.parametrize(
    ("rate", "channels", "seconds"), [(44_100, 1, 305), (48_000, 6, 9), (44_100, 6, 3), (8000, 1, 3)]
)
def test_a_click_is_heard_at_its_time(tmp_path, rate, channels, seconds):
    samples, clicks_ms = np.zeros((seconds * rate + 77, channels), np.float32), [10, 1190, seconds * 1000 - 190]
    samples[[time * rate // 1000 for time in clicks_ms]] = 0.9
    sound = np.concatenate(heard(bins_of(write_wav(tmp_path / "a.wav", samples, rate))))
    assert len(sound) == seconds * 16_000
    assert sorted(np.argsort(-sound)[:3]) == [time * 16 for time in clicks_ms]


def test_the_frames_before_near_and_far_cutoffs_are_found(tmp_path):
    media = Media(whole_file(write_movie(tmp_path / "a.mkv", numbered(20 * 30), 20)))
    cutoffs = [0, 200, 200, 1400, 12_000, 12_200, 29_800]
    found = [frame and frame.time_ms for frame in media.frames_before(cutoffs)]
    assert found == [None, *(cutoff - 50 for cutoff in cutoffs[1:])]


@pytest.mark.parametrize(("fps", "seconds"), [(20, 3), (30, 302), (2, 3)])
def test_a_row_sees_the_last_frame_before_its_cutoff(tmp_path, fps, seconds):
    bins = bins_of(write_movie(tmp_path / "a.mkv", numbered(fps * seconds), fps))
    assert len(bins) == 5 * seconds
    for row in (*range(12), len(bins) - 1):
        before = [
            sum(1000 * index < time * fps for index in range(fps * seconds)) - 1
            for time in (200 * row + 100, 200 * row + 200)
        ]
        assert [number(bins[row].middle_frame), number(bins[row].frame)] == before


@pytest.mark.parametrize(
    ("name", "codecs"), [("a.mp4", ("libx264", "aac")), ("a.mkv", ("mpeg4", "libopus")), ("a.mov", ("mpeg4", "mp3"))]
)
def test_compressed_sound_and_picture_stay_in_step(tmp_path, name, codecs):
    images, sound = np.zeros((90, 32, 32, 3), np.uint8), np.zeros(3 * 48_000)
    images[60:] = 255
    sound[2 * 48_000 + 960 :] = 0.5 * np.sin(np.arange(47_040) / 10)
    bins = bins_of(write_movie(tmp_path / name, images, 30, [(0, sound)], codecs=codecs))
    assert [bool(each.frame.resized(2, 2).mean() > 128) for each in bins] == [False] * 10 + [True] * 5
    assert abs(np.argmax(np.abs(np.concatenate(heard(bins))) > 0.25) / 16 - 2020) < 2


def test_gaps_in_the_timestamps_are_missing_rows_and_shift_nothing(tmp_path):
    sounds = [(0, np.full(8000, 0.25)), (16_000, np.full(16_000, 0.5))]
    path = write_movie(tmp_path / "a.mkv", numbered(20), 20, sounds, 16_000, ticks=[*range(8), *range(28, 40)])
    bins = bins_of(path)
    assert [None if each.audio is None else each.audio.mean() for each in bins] == [0.25] * 2 + [None] * 3 + [0.5] * 5
    assert [number(each.frame) for each in bins] == [3, 7, None, None, None, None, None, 11, 15, 19]


def test_a_late_vorbis_timestamp_is_no_gap(tmp_path):
    """In libvorbis's files, FFmpeg puts a frame 448 samples late wherever short blocks follow long ones."""
    frame = av.AudioFrame.from_ndarray(np.float32([np.sin(np.arange(88_200) / 20)]), "flt", "stereo")
    frame.sample_rate, frame.pts = 44_100, 0
    for name, late in (("even.mkv", 0), ("uneven.mkv", 600)):
        with av.open(str(tmp_path / name), "w") as file:
            track = file.add_stream("vorbis", 44_100, layout="stereo", options={"strict": "experimental"})
            packets = [*track.encode(frame), *track.encode()]
            packets[20].pts = packets[20].dts = packets[20].pts + late
            file.mux(packets)
    np.testing.assert_array_equal(*(heard(bins_of(tmp_path / name)) for name in ("even.mkv", "uneven.mkv")))


def test_files_lie_where_the_recording_puts_them(tmp_path):
    """The first is too long, the second too short, and the third is absent."""
    files = []
    for level, start, length in ((0.125, 0, 1300), (0.25, 1000, 500), (0.5, 3000, 1000)):
        path = write_movie(tmp_path / f"{start}.mkv", numbered(length // 50), 20, [(0, np.full(length * 48, level))])
        files += [MediaFile(kind, str(path), start, start + 1000) for kind in ("audio", "video")]
    bins = list(Media(files).bins())
    levels = [None if each.audio is None else each.audio.mean() for each in bins]
    assert levels == [0.125] * 5 + [0.25] * 2 + [None] * 8 + [0.5] * 5
    assert [number(each.frame) for each in bins] == [3, 7, 11, 15, 19, 3, 7, 9, *[None] * 7, 3, 7, 11, 15, 19]


def test_channels_are_averaged_or_chosen(tmp_path):
    path = write_wav(tmp_path / "a.wav", np.full((3200, 3), [0.1, 0.2, 0.6]), 16_000, width=4)
    windows = [Window.empty(200, 0, channel).after(bins_of(path, channel=channel)[0]) for channel in (0, 2)]
    assert [window.last_sound.mean() for window in windows] == pytest.approx([0.3, 0.2])
    with pytest.raises(FloorjaxError, match=r"a\.wav: channel 4 was asked for, but the audio has 3"):
        bins_of(path, channel=4)


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    tone = 0.5 * np.sin(np.arange(6400) / 5)
    sound = np.concatenate(heard(bins_of(write_wav(tmp_path / "a.wav", np.stack([tone, -tone], axis=1), 16_000))))
    np.testing.assert_allclose(sound, tone, atol=1e-3)


def write_tracks(path, codec, *tracks):
    with av.open(str(path), "w") as file:
        streams = [file.add_stream(codec, rate, layout="mono") for _, rate in tracks]
        for stream, (sound, rate) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.float32([sound]), "flt", "mono")
            frame.sample_rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode()])
    return path


@pytest.mark.parametrize("rate", [16_000, 8000])
def test_further_tracks_are_further_channels(tmp_path, rate):
    tone = 0.5 * np.sin(np.arange(2 * rate) * 2000 / rate) * (np.arange(2 * rate) >= rate)
    path = write_tracks(tmp_path / "a.mkv", "flac", (np.full(48_000, 0.25), 16_000), (tone, rate))
    sound = np.concatenate([each.audio for each in bins_of(path, channel=2)])
    assert sound.shape == (48_000, 2) and (sound[:, 0] == 0.25).all()
    assert not sound[:16_000, 1].any() and not sound[32_000:, 1].any()
    np.testing.assert_allclose(sound[16_000:32_000, 1], 0.5 * np.sin(np.arange(16_000, 32_000) / 8), atol=0.02)
    with pytest.raises(FloorjaxError, match=r"a\.mkv: channel 3 was asked for, but the audio has 2"):
        bins_of(path, channel=3)


def test_a_damaged_file_is_read_up_to_the_damage(tmp_path, capsys):
    path = write_tracks(tmp_path / "a.mp3", "mp3", (0.5 * np.sin(np.arange(96_000) / 5), 16_000))
    whole, content = heard(bins_of(path)), path.read_bytes()
    path.write_bytes(content[: len(content) // 2] + bytes(2000))
    cut = heard(bins_of(path))
    assert 13 <= len(cut) <= 15 and "a.mp3: is damaged or cut short after" in capsys.readouterr().err
    np.testing.assert_array_equal(cut[:13], whole[:13])


@pytest.mark.parametrize(("rate", "up", "down"), [(44_100, 160, 441), (48_000, 1, 3)])
def test_a_window_is_the_audio_cut_first_and_resampled_after(rate, up, down):
    sound, window = np.random.default_rng(0).uniform(-1, 1, rate).astype(np.float32), Window.empty(1000, 0)
    for part in np.split(sound, 5):
        window = window.after(Bin(part, rate))
    np.testing.assert_allclose(window.audio, resample_poly(sound, up, down), atol=1e-6)


@pytest.mark.parametrize(
    ("audio", "cause"),
    [(np.zeros((2, 3200)), "is 3200 samples"), (np.zeros(3200, int), "not int64"), (np.full(3200, 9e3), "far outside")],
)
def test_samples_that_would_be_misheard_are_refused(audio, cause):
    with pytest.raises(FloorjaxError, match=cause):
        Window.empty(200, 0).after(Bin(audio))


def test_no_window_reaches_across_a_break():
    bins = [Bin(np.full(3200, row + 1.0)) for row in range(7)]
    windows = span_windows(bins, [range(2), range(2, 4), range(5, 6)], Window.empty(600, 0))
    levels = [window.audio[::3200].tolist() for window in windows]
    assert levels == [[0, 0, 1], [0, 1, 2], [0, 0, 3], [0, 3, 4], [0, 0, 0], [0, 0, 6], [0, 0, 0]]


def test_frames_are_sampled_back_from_the_cutoff(tmp_path):
    bins = bins_of(write_movie(tmp_path / "a.mkv", numbered(60), 20))
    windows = list(itertools.accumulate(bins, Window.after, initial=Window.empty(0, 2000)))
    assert [number(frame) for frame in windows[13].sampled_frames(4, 500)] == [21, 31, 41, 51]
    assert [number(frame) for frame in windows[4].sampled_frames(4, 500)] == [1, 1, 5, 15]


@pytest.mark.parametrize(
    ("size", "has_strip", "strip"),
    [((2123, 1080), False, 203), ((2203, 1080), True, 283), ((1920, 1080), True, 0), ((2560, 1080), False, 0)],
)
def test_the_photo_strip_is_cut_off(size, has_strip, strip):
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    pixels[:, :strip] = 255
    image = Frame.from_rgb(pixels, has_strip).image()
    assert image.size == (size[0] - strip, 1080) and not np.asarray(image).any()


def test_a_rotated_video_is_shown_upright(tmp_path):
    image = np.zeros((16, 32, 3), np.uint8)
    image[:, 16:] = 255
    data = bytearray(write_movie(tmp_path / "a.mp4", [image] * 4, codecs=("png", None)).read_bytes())
    # The track's matrix, as a phone held upright writes it: turn clockwise, so the right half comes to lie below.
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -(1 << 16), 0], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(data)
    frame = bins_of(tmp_path / "a.mp4")[0].frame
    assert frame.size == (16, 32) and np.asarray(frame.image())[[0, -1], 0, 0].tolist() == [0, 255]


def test_bad_media_is_refused_by_name(tmp_path):
    (tmp_path / "text.mp4").write_text("version https://git-lfs.github.com/spec/v1\n")
    with av.open(str(tmp_path / "nan.wav"), "w") as file:
        frame = av.AudioFrame.from_ndarray(np.full((1, 3200), np.nan, np.float32), "flt", "mono")
        frame.sample_rate = 16_000
        file.mux(file.add_stream("pcm_f32le", 16_000, layout="mono").encode(frame))
    write_wav(tmp_path / "Close_Microphone_Audio/Session_1/a.wav", np.zeros(3200), 16_000)
    write_wav(tmp_path / "odd.wav", np.zeros(9602), 48_009)
    for name, cause in {
        "absent.wav": "no such file",
        "text.mp4": "cannot be decoded",
        "nan.wav": "not finite",
        "odd.wav": "48009 Hz",
        "Close_Microphone_Audio/Session_1/a.wav": "close microphone",
    }.items():
        with pytest.raises(FloorjaxError, match=f"{name}: .*{cause}"):
            bins_of(tmp_path / name)
