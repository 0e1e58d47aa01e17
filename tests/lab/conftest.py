import contextlib
import json
import shutil
import threading
from urllib.parse import quote

import pytest

from bellmark.lab.server import listen, make_server
from bellmark.lab.shelf import Shelf

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Lab:
    """A server on a free port of loopback."""

    def __init__(self, problem=None, port=0):
        listener = listen(port)
        self.port, self.server = listener.getsockname()[1], make_server(Shelf(problem))
        self.thread = threading.Thread(target=self.server.run, args=[[listener]], daemon=True)
        self.thread.start()

    def address(self, **view):
        return f"http://127.0.0.1:{self.port}/" + (f"#{quote(json.dumps(view))}" if view else "")

    def close(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture
def start_lab():
    with contextlib.ExitStack() as stack:
        yield lambda *given: stack.enter_context(contextlib.closing(Lab(*given)))


@pytest.fixture
def lab(start_lab):
    return start_lab()


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("These tests need Chromium on PATH. On Debian: apt-get install chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)  # the first use of a learner compiles it
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A page that must log no error, raise no dialog, and load from no other host."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.faults = faults = []
        own = "http://127.0.0.1:", "file:", "data:", "blob:"
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        yield page
        assert faults == []
