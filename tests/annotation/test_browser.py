"""Headless Chromium drives the real command by keyboard."""

import contextlib
import socket
import socketserver
import statistics
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import numpy as np
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from floorjax.timeline.recording import MediaFile
from tests.annotation import support
from tests.annotation.support import ANSWER, MURMUR, annotate, confirmed_labels, dinner, mined, prepared
from tests.media import write_movie, write_wav


@contextlib.contextmanager
def serving(store, *flags, port=0):
    """Yields the address. The server always ends by SIGKILL."""
    command = [sys.executable, "-m", "floorjax.launch.annotate", "review", f"--store={store}", "--reviewer=ann"]
    with subprocess.Popen([*command, f"--port={port}", *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            _, address = process.stdout.readline(), process.stdout.readline()
            assert address.startswith("http://127.0.0.1:")
            yield urlsplit(address.strip())
        finally:
            process.kill()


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


class Page:
    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address.geturl())
        self.until("document.body.dataset.replies")

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def until(self, expression):
        WebDriverWait(self.browser, 30, poll_frequency=0.02).until(lambda _: self.value(expression))

    def text(self, name):
        return self.value(f"document.getElementById('{name}').textContent")

    def type(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def press(self, *keys):
        """Types keys of which the last calls the server, and returns the subject that is then shown."""
        replies = self.value("document.body.dataset.replies")
        self.type(*keys)
        self.until(f"document.body.dataset.replies > {replies}")
        return self.value("main.dataset.subject")


def test_a_whole_queue_by_keyboard_through_a_tunnel(browser, store):
    annotate("prelabel", store, rules=True)
    with serving(store) as address, tunnel(address.port) as local:
        page = Page(browser, address._replace(netloc=f"localhost:{local}"))
        assert "What would you like to eat?" in page.text("transcript") and "rule-based" in page.text("suggestion")
        assert page.value("document.querySelectorAll('#timeline .lane').length") == 3
        assert page.press(Keys.ENTER) == MURMUR
        assert page.press("2") == support.OBJECTION
        assert page.press("u") == MURMUR and page.text("notice") == "Undone."
        page.press(Keys.ENTER)
        assert page.press("t") == support.CUT_OFF
        assert page.press(Keys.DOWN, "2") == support.NOD
        assert page.press(Keys.ENTER) == support.PAUSE
        assert page.press(Keys.RIGHT) == support.HANDOVER
        for _ in range(3):
            page.press(Keys.ENTER)
        assert page.press("A") == "" and page.text("title") == "All done"
        assert page.press(Keys.LEFT) == support.OPENING_END and "Your label" in page.text("suggestion")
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
    with serving(store) as address:
        page = Page(browser, address)
        assert hostile in page.text("transcript") and name in page.text("options") and "<img" in page.text("suggestion")
        assert page.value("document.querySelectorAll('body :is(img, script, i, u)').length") == 0
        page.press(Keys.DOWN, Keys.ENTER)
        assert page.value("window.run") is None
    assert list(confirmed_labels(store).values()) == [("response", f"{name}@3050")]


def test_decisions_survive_a_second_tab_and_a_kill(browser, store):
    with serving(store) as address:
        page, first = Page(browser, address), browser.current_window_handle
        browser.switch_to.new_window("tab")
        Page(browser, address).press("5")
        browser.close()
        browser.switch_to.window(first)
        assert page.press("6") == ANSWER and "another tab" in page.text("notice")
        assert page.press(Keys.RIGHT) == MURMUR
    assert page.press("1") == MURMUR and "No answer from the server" in page.text("notice")
    with serving(store, port=address.port) as restarted:
        assert page.press("1") == MURMUR and "whole address" in page.text("notice")
        assert Page(browser, restarted).press("1") == support.OBJECTION
    assert confirmed_labels(store) == {ANSWER: ("resumption", None), MURMUR: ("listener_backchannel", None)}


def test_the_blind_modes(browser, tmp_path):
    store = mined(tmp_path, dinner(scene=support.SCENE[:2]), blind_share=1)
    annotate("prelabel", store, rules=True)
    with serving(store, "--mode=blind", "--kinds=wearer_entry") as address:
        page = Page(browser, address)
        page.type(Keys.ENTER)
        assert page.text("suggestion") == "" and "no suggestion" in page.text("notice")
        page.type("1")
        assert "Choose the release" in page.text("notice")
        assert page.press(Keys.ENTER) == ""
        page.press(Keys.LEFT)
        assert "response, B at" in page.text("suggestion")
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


TIME_TO_PAINT = """
const [done] = arguments, start = performance.now();
const painted = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
new MutationObserver((_, observer) => { observer.disconnect(); painted(); }).observe(document.body, {attributes: true});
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
            support.give(session, session.queue[-10], "ambiguous")
        return len(steps)

    assert sqlite_steps(store) < 2 * sqlite_steps(mined(tmp_path / "small"))
