"""Times the lab in a real browser, and reports as whole commands.

    python benchmarks/lab.py [lab] [reports]

Needs Chromium on PATH. Run it twice, since the first use of anything compiles.
"""

import json
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import numpy as np
from playwright.sync_api import sync_playwright

BELLMARK = [sys.executable, "-c", "from bellmark.cli.main import main; main()"]
REPORTS = (
    "solve jackpot",
    "run jackpot",
    "run cliff --learner q-learning,sarsa --alpha 0.5 --epsilon 0.1 --episodes 500",
    "run jackpot --alpha 0.1 --epsilon 0,0.1,0.3,0.5,1 --episodes 3000",
    "audit jackpot",
)
# Milliseconds from a press on `target` until the frame after `watched` has changed.
TIMED = """([target, watched]) => new Promise((done) => {
  const began = performance.now(), node = document.querySelector(target);
  const stop = () => done(performance.now() - began);
  const painted = () => requestAnimationFrame(() => setTimeout(stop));
  const observer = new MutationObserver(() => (observer.disconnect(), painted()));
  observer.observe(document.querySelector(watched), { childList: true });
  const { x, y } = node.getBoundingClientRect();
  const press = { bubbles: true, buttons: 1, clientX: x + 4, clientY: y + 4 };
  node.dispatchEvent(new PointerEvent("pointerdown", press));
  node.click();
})"""


def show(name, milliseconds):
    print(f"{name}: median {statistics.median(milliseconds):.0f} ms, worst {max(milliseconds):.0f}")


def edits(page, address, slip):
    rows = ["S" + "." * 19, *["." * 20] * 18, "." * 19 + "G"]
    view = {"grid": {"map": rows, "cells": {}}, "settings": {"slip": str(slip)}}
    page.goto(f"{address}#{quote(json.dumps(view))}")
    page.wait_for_selector('#editor [data-row="19"]')
    times = []
    for cell in np.random.default_rng(0).choice(np.arange(2, 398, 3), 20, replace=False):
        page.wait_for_timeout(60)
        target = f'#editor [data-row="{cell // 20}"][data-column="{cell % 20}"]'
        times.append(page.evaluate(TIMED, [target, "#verdict"]))
    show(f"an edit to a 20 x 20 grid, slip {slip}", times)


def seeds(page, address, episodes):
    page.goto("about:blank")
    page.goto(f"{address}#{quote(json.dumps({'tab': 'seeds', 'episodes': str(episodes)}))}")
    page.wait_for_selector("#report svg")
    times = [page.evaluate(TIMED, ["#run", "#report"]) for _ in range(5)]
    show(f"200 seeds of jackpot, {episodes} episodes each", times)


def lab():
    command = [*BELLMARK, "lab", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stderr.readline())[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"),
                    args=["--disable-gpu", "--disable-background-networking"],
                )
                page = browser.new_page(viewport={"width": 1280, "height": 900})
                for episodes in 500, 3000:
                    seeds(page, address, episodes)
                for slip in 0, 0.2:
                    edits(page, address, slip)
        finally:
            server.send_signal(signal.SIGINT)


def reports():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for line in REPORTS:
            without, written = (
                seconds([*BELLMARK, *line.split(), *more]) for more in ([], ["--html", path])
            )
            size = path.stat().st_size / 1e6
            print(f"{line}: {written:.2f} s ({without:.2f} s with no page), {size:.2f} MB")


def seconds(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    for part in sys.argv[1:] or ["lab", "reports"]:
        {"lab": lab, "reports": reports}[part]()
