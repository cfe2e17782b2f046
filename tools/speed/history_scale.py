"""What a long history costs: to draw, to look at, to add to, and for a pull request to read.

The records are made up. The branch, the commands and the browser are real.
"""

import functools
import gc
import hashlib
import http.server
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from drcompile.git.run import git
from drcompile.history.store import Store, remote_store
from drcompile.models.history import (
    BRANCH,
    SUMMARY,
    CommitRef,
    LandedCommit,
    Platform,
    Record,
    RecordedOverride,
    RecordedResult,
)
from drcompile.models.report import Verdict
from drcompile.render.markdown.syntax import table
from drcompile.trend.creep import CHECK_EVERY

SIZES, BENCHMARKS, REPEATS = (1_000, 10_000), 100, 3
NOISE, STEPS, BREAKS, FLAKES = 0.14, 0.01, 0.001, 0.002
Figures = dict[str, float]

_ZOOM = """async () => {
    const began = performance.now();
    document.getElementById("all").click();
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - began;
}"""
_LOADED = """async () => {
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    const files = ["navigation", "resource"].flatMap((kind) => performance.getEntriesByType(kind));
    return [performance.now(), files.reduce((sum, file) => sum + file.encodedBodySize, 0)];
}"""


def mark(position: int) -> CommitRef:
    date = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=2 * position)
    return CommitRef(
        commit=hashlib.sha1(b"%d" % position).hexdigest(), position=position, date=date
    )


def records(count: int) -> Iterator[Record]:
    """Make up noisy records, with an occasional slowdown, failure, override or new Python."""
    draw, anchor = random.Random(0), mark(0).commit
    levels = {f"benchmark_{number:03}": 1.0 for number in range(BENCHMARKS)}

    def compared(before: float, after: float, base: str | None = None) -> RecordedResult:
        true = 100 * (after / before - 1)
        seen = round(true + draw.gauss(0, NOISE), 4)
        verdict: Verdict = "regression" if seen > 1 else "unchanged"
        counts = round(9e9 * before), round(9e9 * before * (1 + seen / 100))
        interval = round(seen - 2 * NOISE, 4), round(seen + 2 * NOISE, 4)
        return RecordedResult(verdict, *counts, seen, interval, clear=true != 0, base=base)

    for position in range(1, count + 1):
        steps, checks, at = {}, {}, mark(position)
        for name, before in levels.items():
            luck = draw.random()
            if luck < STEPS:
                size = 0.4 + draw.expovariate(2)
                levels[name] *= math.exp(draw.choice((-0.01, 0.01)) * size)
            elif luck < STEPS + BREAKS + FLAKES:
                steps[name] = RecordedResult("failure" if luck < STEPS + BREAKS else "flaky")
                continue
            steps[name] = compared(before, levels[name])
            if position % CHECK_EVERY == 0:
                checks[name] = compared(1, levels[name], anchor)
        cost = {n: s.change_percent or 0 for n, s in steps.items() if s.verdict == "regression"}
        override = RecordedOverride(
            by="maintainer", reason="A fix that is worth its cost", cost=cost
        )
        subject = f"[inductor] Change number {position} to the way that graphs are lowered"
        change = LandedCommit(
            commit=at.commit, subject=subject, pull=position, override=override if cost else None
        )
        python = f"3.12.{position // 700}"
        yield Record(
            at=at,
            previous=mark(position - 1),
            subject=subject,
            changes=[change],
            platform=Platform(machine="x86_64", counter="valgrind", python=python),
            steps=steps,
            checks=checks,
        )


def build(repo: Path, count: int) -> list[Record]:
    """Build a history branch of `count` records, and return a few more that follow them."""
    repo.mkdir()
    git(repo, "init", "-q")
    git(repo, "config", "remote.origin.url", "https://github.com/OWNER/REPO")
    git(repo, "config", "uploadpack.allowFilter", "true")  # As GitHub has it.
    made = list(records(count + REPEATS))
    Store(repo).append_all(made[:count])
    return made[count:]


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def writing(repo: Path, site: Path) -> Figures:
    began = time.perf_counter()
    command = [sys.executable, "-m", "drcompile", "history", "site", str(site)]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("`drcompile history site` failed.")
    return {
        "Writing the site, s": time.perf_counter() - began,
        "Writing the site, CPU s": usage.ru_utime + usage.ru_stime,
        "Writing the site, peak MB": usage.ru_maxrss * 1024 / 1e6,
        "The whole site, MB": size_of(site) / 1e6,
    }


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def browsing(browser: Browser, site: Path) -> Figures:
    """Measure median page loads, from an empty cache, over loopback with no compression."""
    handler = functools.partial(_QuietHandler, directory=str(site))
    seen: dict[str, list[float]] = {}
    pages = {
        "The first page": "index.html",
        "The overrides": "overrides.html",
        "One plot": "plots/benchmark_000.html",
    }
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, path in [*pages.items()] * REPEATS:
            with browser.new_page() as tab:
                tab.goto(f"http://127.0.0.1:{server.server_port}/{path}")
                milliseconds, size = tab.evaluate(_LOADED)
                seen.setdefault(f"{name}, kB", []).append(size / 1e3)
                seen.setdefault(f"{name}, ms", []).append(milliseconds)
                if path.startswith("plots/"):
                    tab.locator("#plot .trend").wait_for()
                    seen.setdefault("Redrawing all of it, ms", []).append(tab.evaluate(_ZOOM))
        server.shutdown()
    return {name: statistics.median(values) for name, values in seen.items()}


def storing(repo: Path, following: list[Record]) -> Figures:
    """Measure appending as the job does it: from an empty repository, by git's own transport."""
    branch = size_of(repo / ".git/objects")
    read = int(git(repo, "cat-file", "-s", f"{BRANCH}:{SUMMARY}"))
    seconds = []
    for record in following:
        began = time.perf_counter()
        with remote_store(repo.as_uri()) as store:
            store.append(record)
        seconds.append(time.perf_counter() - began)
    return {
        "Appending one record, s": statistics.median(seconds),
        "The branch, compressed, MB": branch / 1e6,
        f"`{SUMMARY}`, all that a pull request's report reads, kB": read / 1e3,
    }


def main() -> None:
    columns = []
    for count in SIZES:
        with tempfile.TemporaryDirectory(prefix="drcompile-") as folder:
            repo, site = Path(folder, "repo"), Path(folder, "site")
            # Elsewhere, since a child's peak memory starts from that of its parent.
            with ProcessPoolExecutor(1, initializer=gc.disable) as builder:
                following = builder.submit(build, repo, count).result()
            figures = writing(repo, site)
            installed = shutil.which("chromium") or shutil.which("google-chrome")
            with sync_playwright() as playwright:
                figures |= browsing(playwright.chromium.launch(executable_path=installed), site)
            columns.append(figures | storing(repo, following))
    small, large = columns

    def shown(value: float) -> str:
        return f"{float(f'{value:.3g}'):,g}"

    header = [f"Records of {BENCHMARKS} benchmarks", *(f"{count:,}" for count in SIZES), "Ratio"]
    rows = [[k, shown(small[k]), shown(large[k]), f"{large[k] / small[k]:.1f}"] for k in small]
    print(table(header, rows))


if __name__ == "__main__":
    main()
