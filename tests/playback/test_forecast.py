import csv
import json
import shutil

import av
import numpy as np
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from floorjax.playback import drawing
from tests import media
from tests.helpers import floorjax, refusal

pytestmark = pytest.mark.usefixtures("models")
ODD_NAME = "<img src=x onerror=alert(1)> & co"


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def call(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("call")
    path = shutil.copyfile(shared_data / "calls/SNG0072.flac", folder / f"{ODD_NAME}.flac")
    floorjax("forecast", media=path, wearer_channel=2, out=folder / "out")
    return path, folder / "out"


def test_the_table_is_what_stream_prints_and_says_who_the_wearer_is(call, capsys):
    floorjax("stream", media=call[0], wearer_channel=2)
    printed = capsys.readouterr()
    lines, rows = [json.loads(line) for line in printed.out.splitlines()], table(call[1] / "forecast.csv")
    columns = "time_ms", "response", "yield", "wearer_speech", "others_400ms"
    expected = [[x["time_ms"], x["response"], x["yield"], x["speech"][0], x["dense"][1][2]] for x in lines]
    np.testing.assert_allclose([[float(row[name]) for name in columns] for row in rows], expected, atol=1e-6)
    assert {row["wearer_source"] for row in rows} == {"channel"} and "wearer is on channel 2" in printed.err
    assert "holds other work" in refusal("forecast", media=call[0], wearer_channel=1, out=call[1])


def test_the_page_plays_and_its_timeline_follows(call, browser):
    browser.get((call[1] / "forecast.html").as_uri())
    assert browser.find_element("css selector", "h1").text == f"Forecast for {ODD_NAME}.flac"
    assert "wearer is on channel 2" in browser.find_element("css selector", ".notes").text
    wait, canvas = WebDriverWait(browser, 20), browser.find_element("id", "timeline")
    assert wait.until(lambda _: browser.execute_script("return player.duration")) == pytest.approx(101.6, abs=0.01)
    before = canvas.screenshot_as_png
    ActionChains(browser).move_to_element_with_offset(canvas, 70, canvas.size["height"] // 2 - 10).click().perform()
    wait.until(lambda _: canvas.get_attribute("data-row") != "-1")
    time = browser.execute_script("return player.currentTime")
    assert (
        time == pytest.approx(50.8, abs=0.5) and int(canvas.get_attribute("data-row")) == round(1000 * time) // 200 - 1
    )
    assert canvas.screenshot_as_png != before
    browser.execute_script("player.muted = true; player.play()")
    wait.until(lambda _: int(canvas.get_attribute("data-row")) > time / 0.2 + 1)


def test_a_video_comes_back_with_its_sound_boxes_and_bars(three_people, tmp_path):
    floorjax("forecast", media=three_people[0], out=tmp_path)
    people, rows = table(tmp_path / "people.csv"), table(tmp_path / "forecast.csv")
    assert {row["track"] for row in people} == {"1", "2", "3"}
    assert "probably that person" in (tmp_path / "forecast.html").read_text()  # nobody wears GRID's microphone
    with av.open(str(tmp_path / "forecast.mp4")) as file:
        images = {round(frame.time * 1000): frame for frame in file.decode(video=0)}
    with av.open(str(tmp_path / "forecast.mp4")) as file:
        sound = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert list(images) == list(range(0, 9000, 40)) and len(sound) / 48_000 == pytest.approx(9, abs=0.1)
    speaking = np.repeat(three_people[1].speaking.any(axis=1), 9600)
    assert sound[: len(speaking)][speaking].std() > 5 * sound[: len(speaking)][~speaking].std()

    loudest = max(people, key=lambda row: float(row["speaking"]))
    image = images[int(loudest["time_ms"])].to_ndarray(format="rgb24").astype(int)
    x1, y1, x2 = (round(float(loudest[name]) * drawing.WIDTH / 480) for name in ("x1", "y1", "x2"))
    assert np.abs(image[y1, x1 + 5 : x2 - 5] - (86, 180, 233)).mean() < 25
    silent = next(row for row in rows if float(row["wearer_speech"]) < 0.4 and float(row["response"]) > 0.05)
    bar = images[int(silent["time_ms"])].to_ndarray(format="rgb24")[drawing.IMAGE_HEIGHT + 28, 820:1180].astype(int)
    assert (np.abs(bar - (0, 158, 115)).max(axis=1) < 40).mean() == pytest.approx(float(silent["response"]), abs=0.02)


def test_silence_and_an_empty_room_are_named(tmp_path, capsys):
    path = media.write_movie(tmp_path / "a.mkv", np.zeros((20, 45, 81, 3), np.uint8), sounds=[(0, np.zeros(48_000))])
    floorjax("forecast", media=path, out=tmp_path / "out")
    for text in (capsys.readouterr().err, (tmp_path / "out/forecast.html").read_text()):
        assert "No speech was heard" in text and "No face was found" in text and "taken to be worn" in text


def test_bad_input_gets_one_message_and_leaves_the_folder_free(shared_data, tmp_path, monkeypatch):
    out, rttm, wav = tmp_path / "out", shared_data / "ami_audio/dev.rttm", shared_data / "ami_audio/dev00.wav"
    film = media.write_movie(tmp_path / "film.mkv", np.zeros((8, 16, 16, 3), np.uint8))
    short = media.write_wav(tmp_path / "short.wav", np.zeros(1000), 16_000)
    for flags, cause in [
        ({"media": film}, "film.mkv: has no audio"),
        ({"media": rttm}, "cannot be decoded"),
        ({"media": short}, "no whole row"),
        ({"media": wav, "wearer_channel": 2}, "channel 2 was asked for, but the audio has 1"),
        ({"media": wav, "wearer_channel": 1}, "dev00.wav: the wearer is to be on channel 1"),
        ({"media": wav, "wearer_speech": rttm, "wearer": "Zoe"}, "'Zoe' is not in dev00 (MEE009, MEE012 are)"),
        ({"media": short, "wearer_speech": rttm, "wearer": "MEE009"}, "has no recording named short"),
        ({"media": wav, "wearer": "MEE009"}, "go together"),
    ]:
        assert cause in refusal("forecast", out=out, **flags)
        assert not list(out.glob("[!.]*"))
    (tmp_path / "silero_vad.onnx").write_text("cut short")
    monkeypatch.setenv("FLOORJAX_MODELS", str(tmp_path))
    assert "silero_vad.onnx: is damaged" in refusal("forecast", media=wav, out=out)
