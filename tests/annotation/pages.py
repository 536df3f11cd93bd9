"""Serves the review app on loopback, and drives it in a browser."""

import contextlib
import subprocess
import sys
import threading
from urllib.parse import urlsplit

from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait
from werkzeug.serving import make_server

from floorjax.annotation.review.media import Media
from floorjax.annotation.review.server import create_app
from tests.annotation.support import open_session


@contextlib.contextmanager
def serving(store, *flags, port=0):
    """Runs the real command, and yields its address. The server always ends by SIGKILL."""
    command = [sys.executable, "-m", "floorjax.launch.annotate", "review", f"--store={store}", "--reviewer=ann"]
    with subprocess.Popen([*command, f"--port={port}", *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            _, address = process.stdout.readline(), process.stdout.readline()
            assert address.startswith("http://127.0.0.1:")
            yield urlsplit(address.strip())
        finally:
            process.kill()


@contextlib.contextmanager
def reviewing(browser, store, reviewer="ann", mode="review", media=None, **selection):
    """Serves the app from this process, which is quicker, and yields its page."""
    with open_session(store, reviewer, mode, **selection) as session:
        app, answering = create_app(session, "key", Media(session.store, media)), threading.Event()
        answering.set()
        app.after_request(lambda response: answering.wait(30) and response)
        server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            page = Page(browser, urlsplit(f"http://127.0.0.1:{server.port}/key/"))
            page.answering = answering  # while it is clear, the server does its work but holds back its replies
            yield page
        finally:
            server.shutdown()
            server.server_close()


class Page:
    """The page's clock stands still, except that the reviewer takes a good look before each key or click."""

    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address.geturl())
        self.until("document.body.dataset.replies")
        browser.execute_script("window.clock = performance.now(); performance.now = () => clock")

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def until(self, expression):
        WebDriverWait(self.browser, 30, poll_frequency=0.02).until(lambda _: self.value(expression))

    def text(self, name):
        return self.value(f"document.getElementById('{name}').textContent")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll('{selector}')].map(each => each.textContent)")

    @property
    def subject(self):
        return self.value("main.dataset.subject")

    @contextlib.contextmanager
    def calling(self):
        """Waits for the reply to the call that the block causes."""
        replies = self.value("document.body.dataset.replies")
        yield
        self.until(f"document.body.dataset.replies > {replies}")

    def _after(self, milliseconds):
        self.value(f"clock += {milliseconds}")
        return ActionChains(self.browser, duration=0)

    def type(self, *keys, after_ms=5000):
        self._after(after_ms).send_keys(*keys).perform()

    def press(self, *keys):
        """Types keys of which the last calls the server, and returns the subject that is then shown."""
        with self.calling():
            self.type(*keys)
        return self.subject

    def button(self, panel, words):
        return self.browser.find_element("xpath", f"//*[@id='{panel}']//button[contains(., '{words}')]")

    def point(self, panel, words):
        """Clicks a button that does not call the server."""
        self._after(5000)
        self.button(panel, words).click()

    def click(self, panel, words):
        """Clicks a button that calls the server, and returns the subject that is then shown."""
        with self.calling():
            self.point(panel, words)
        return self.subject

    def click_again(self, panel, words):
        """The second half of a double-click, however slow."""
        box = self.button(panel, words).rect
        self._after(5000)
        for half in ("mousePressed", "mouseReleased"):
            event = {"type": half, "x": box["x"] + 30, "y": box["y"] + 8, "button": "left", "clickCount": 2}
            self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", event)
