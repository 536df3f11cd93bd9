"""Headless Chromium drives the review app by keyboard."""

import contextlib
import socket
import socketserver
import statistics
import threading

import numpy as np
import pytest
from selenium.webdriver import Keys

from floorjax.timeline.recording import MediaFile
from tests.annotation import support
from tests.annotation.pages import Page, reviewing, serving
from tests.annotation.support import ANSWER, MURMUR, annotate, confirmed_labels, decide, dinner, mined, prepared
from tests.media import write_movie, write_wav


@contextlib.contextmanager
def tunnel(port):
    """Forwards another local port, byte for byte, as ssh -L does."""

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                threading.Thread(target=pump, args=(self.request, far), daemon=True).start()
                pump(far, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def test_a_whole_queue_by_keyboard_through_a_tunnel(browser, store):
    annotate("prelabel", store, rules=True)
    with serving(store) as address, tunnel(address.port) as local:
        page = Page(browser, address._replace(netloc=f"localhost:{local}"))
        assert "What would you like to eat?" in page.text("transcript") and "rule-based" in page.text("suggestion")
        assert page.value("document.querySelectorAll('#timeline .lane').length") == 3
        assert page.press(Keys.ENTER) == MURMUR
        assert page.press("2") == support.OBJECTION
        assert page.press("u") == MURMUR and page.text("notice") == "Undone: failed takeover."
        page.press(Keys.ENTER)
        assert page.press("t") == support.CUT_OFF
        assert page.press(Keys.DOWN, "2") == support.NOD
        assert page.press(Keys.ENTER) == support.PAUSE
        assert page.press(Keys.RIGHT) == support.HANDOVER
        for _ in range(3):
            page.press(Keys.ENTER)
        assert page.press("A") == "" and page.text("title") == "All done"
        assert page.press(Keys.LEFT) == support.OPENING_END and "Your label" in page.text("people")
    assert list(confirmed_labels(store).values()) == [
        ("response", "B@3050"),
        ("listener_backchannel", None),
        ("wrong_timing", None),
        ("cooperative", "C@4500"),
        ("wearer_backchannel", None),
        ("backchannel_offset", None),
        ("ambiguous", None),
        ("other_to_other", None),
        ("self_selection", None),
        ("turn_completed", None),
    ]


def test_hostile_text_stays_text(browser, tmp_path):
    hostile = "<img src=x onerror='window.run=1'><script>window.run=1</script></td></svg>{{7*7}}'); DROP TABLE items;--"
    name = "<i onclick=window.run=1>"
    scene = [
        each._replace(text=hostile, speaker=each.speaker.replace("B", name), target=(name,)) for each in support.SCENE
    ]
    store = mined(tmp_path, dinner("<b>#?%", scene=scene))
    (tmp_path / "<u>.jsonl").write_text(
        '{"recording": "<b>#?%", "kind": "wearer_entry", "time_ms": 3500, '
        '"subtype": "response", "evidence": "<img src=x>"}'
    )
    annotate("import", store, file=tmp_path / "<u>.jsonl")
    with reviewing(browser, store, name) as page:
        assert hostile in page.text("transcript") and name in page.text("options") and "<img" in page.text("suggestion")
        page.press(Keys.DOWN, Keys.ENTER)
        assert all(name in page.text(part) for part in ("notice", "history", "progress"))
        page.press(Keys.LEFT)
        assert not page.texts("body :is(img, script, i, u)")
        assert page.value("window.run") is None
    assert list(confirmed_labels(store).values()) == [("response", f"{name}@3050")]


def test_decisions_survive_a_second_tab_and_a_kill(browser, store):
    with serving(store) as address:
        page, first = Page(browser, address), browser.current_window_handle
        browser.switch_to.new_window("tab")
        Page(browser, address).press("5")
        browser.close()
        browser.switch_to.window(first)
        assert page.press("6") == ANSWER and "another tab" in page.text("problem")
        assert page.press(Keys.RIGHT) == MURMUR
    assert page.press("1") == MURMUR and "No answer from the server" in page.text("problem")
    with serving(store, port=address.port) as restarted:
        assert page.press("1") == MURMUR and "whole address" in page.text("problem")
        assert Page(browser, restarted).press("1") == support.OBJECTION
    assert confirmed_labels(store) == {ANSWER: ("resumption", None), MURMUR: ("listener_backchannel", None)}


def test_the_blind_modes(browser, tmp_path):
    store = mined(tmp_path, dinner(scene=support.SCENE[:2]), blind_share=1)
    annotate("prelabel", store, rules=True)
    with serving(store, "--mode=blind", "--kinds=wearer_entry") as address:
        page = Page(browser, address)
        page.type(Keys.ENTER)
        assert page.text("suggestion") == "" and "Choose a label" in page.text("problem")
        page.type("1")
        assert "Choose the release" in page.text("problem")
        assert page.press(Keys.DOWN, Keys.ENTER) == ""
        page.press(Keys.LEFT)
        assert "response, B at" in page.text("people")
    with serving(store, "--mode=stretches") as address:
        page = Page(browser, address)
        assert page.value("document.querySelectorAll('#timeline :is(.anchor, .option), tr.focus').length") == 0
        page.press(*[Keys.RIGHT] * 32, "1")
        page.press(*[Keys.RIGHT] * 10, "2")
        page.press("5")
        page.press("u")
        page.press(*[Keys.RIGHT] * 3, "3")
        page.press(Keys.BACKSPACE)
        assert page.press(Keys.ENTER) == ""
    assert support.report_rows(store, "candidate_recall")[:3] == [
        "wearer_entry,1,1,100.0",
        "int_yield,1,0,0.0",
        "false_entry,0,0,",
    ]


def test_the_clip_plays_on_into_the_next_file(browser, tmp_path):
    # The pause is at 8 s, so its clip starts at 4 s, just before the second pair of files.
    files = []
    for index, (start, end) in enumerate([(0, 4300), (4300, 20_000)]):
        write_wav(tmp_path / f"{index}.wav", np.zeros(((end - start) * 8, 6)), 8000, width=4)
        write_movie(
            tmp_path / f"{index}.mp4", np.zeros(((end - start) // 100, 36, 64, 3), "u1"), 10, codecs=("libx264",)
        )
        files += [MediaFile("audio", f"{index}.wav", start, end), MediaFile("video", f"{index}.mp4", start, end)]
    data = prepared(tmp_path / "data", dinner(media=tuple(files)), media_folder=tmp_path)
    annotate("mine", tmp_path / "store", data=data.folder)
    with serving(tmp_path / "store", "--kinds=false_entry_pause") as address:
        page = Page(browser, address)
        page.until("video.readyState > 1 && Math.abs(video.currentTime - 3.7) < 0.01 && video.videoWidth == 64")
        page.type(" ")
        page.until("[audio, video].every(each => !each.paused && each.currentTime > 0.1 && each.currentTime < 3.5)")
        assert page.value("[audio.src.at(-1), video.src.at(-1), video.muted]") == ["2", "3", True]
        page.type(" ")
        assert page.value("audio.paused && video.paused")


@pytest.mark.parametrize("mode", ["review", "stretches"])
def test_space_replays_a_clip_that_has_ended(browser, tmp_path, mode):
    store = mined(tmp_path, dinner("IS1008a"))
    write_wav(tmp_path / "media/IS1008a.Mix-Headset.wav", np.zeros(8000 * 20), 8000)
    (tmp_path / "media/IS1008a.Corner.mp4").write_bytes(b"no video")
    with reviewing(browser, store, mode=mode, media=tmp_path / "media") as page:
        page.until("audio.readyState > 1 && document.getElementById('no-media').textContent.includes('the video file')")
        for play in (lambda: page.type(" "), lambda: page.point("playback", "Play or pause"), lambda: page.type("r")):
            play()
            page.until("!audio.paused && audio.currentTime > 0.05 && audio.currentTime < 5")
            page.value("audio.currentTime = 19.9")
            page.until("audio.paused")


def test_media_that_is_missing_or_too_short_is_mentioned(browser, store, tmp_path):
    with reviewing(browser, store) as page:
        assert "No media" in page.text("no-media") and "--media" in page.text("no-media") and not page.text("playback")
    write_wav(tmp_path / "media/dinner.wav", np.zeros(8000), 8000)
    with reviewing(browser, store, media=tmp_path / "media", kinds=["false_entry_handover"]) as page:
        page.until("document.getElementById('no-media').textContent.includes('ends before this part')")


OUT_OF_SIGHT = """
[...document.querySelectorAll("#labels button, #people button, .remark, footer button, #notice, #problem")]
  .filter(part => {
    const box = part.getBoundingClientRect(), frame = part.closest("section, footer").getBoundingClientRect();
    return box.bottom > Math.min(frame.bottom, innerHeight) || box.right > innerWidth;
  }).map(part => part.textContent)
""".strip()


@pytest.mark.parametrize("height", [600, 480])  # the second is what a 600 px window's toolbars leave
def test_labels_notices_and_names_fit_a_low_window(browser, tmp_path, height):
    names = {"W": "Wilhelmina_Okafor", "B": "Bartholomew_Nguyen", "C": "Cordelia_" * 8}
    scene = [each._replace(speaker=names.get(each.speaker, each.speaker), target=None) for each in support.SCENE]
    store = mined(tmp_path, dinner(scenes=2, scene=scene, wearers=(names["W"],)))
    annotate("prelabel", store, rules=True)
    items = list(support.exported(store, kinds="wearer_entry,int_yield"))
    decide(store, dict.fromkeys(items[:8], "ambiguous"))
    decide(store, dict.fromkeys(items[:2], "wrong_timing"), "bob")
    size = {"width": 1280, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        for mode in ("review", "second_opinion", "disputes", "blind", "stretches"):
            with reviewing(browser, store, "bob", mode, sample=12, kinds=["wearer_entry", "int_yield"]) as page:
                assert not page.value(OUT_OF_SIGHT)
                page.press(Keys.ENTER if mode == "stretches" else "v")
                page.type(Keys.ENTER, after_ms=0)
                assert page.subject and page.text("notice") and page.text("problem") and not page.value(OUT_OF_SIGHT)
                wearer, *others = page.texts("#timeline .lane")
                assert wearer == f"{names['W']} (wearer)" and names["B"] in others and "…" in "".join(others)
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


TIME_TO_PAINT = """
const [done] = arguments, now = () => Performance.prototype.now.call(performance), start = now();
const painted = () => requestAnimationFrame(() => setTimeout(() => done(now() - start)));
new MutationObserver((_, observer) => { observer.disconnect(); painted(); }).observe(document.body, {attributes: true});
clock += 5000;
document.dispatchEvent(new KeyboardEvent("keydown", {key: "a"}));
"""


def test_40000_items(browser, tmp_path):
    """With -s, this prints the time from a key to the next item's paint. It asserts only that work does not grow."""
    store = mined(tmp_path / "large", *(dinner(f"dinner{index}", scenes=100) for index in range(40)))
    annotate("prelabel", store, rules=True, split="dinner0")
    with serving(store) as address:
        page = Page(browser, address)
        times = sorted(browser.execute_async_script(TIME_TO_PAINT) for _ in range(60))
        assert "60 of 40,000 done" in page.text("progress")
    print(f"key to paint: median {statistics.median(times):.0f} ms, P95 {times[56]:.0f} ms, longest {times[-1]:.0f} ms")

    def sqlite_steps(store):
        steps = []
        with support.open_session(store) as session:
            session.store.database.set_progress_handler(lambda: steps.append(1), 1)
            support.give(session, session.queue.subjects[-10], "ambiguous")
        return len(steps)

    assert sqlite_steps(store) < 2 * sqlite_steps(mined(tmp_path / "small"))
