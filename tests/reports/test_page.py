"""The page in a real browser. A probe is appended to it, uses it as a reader would, and leaves its findings."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from made_up import AWKWARD, make_awkward_store, make_store

from lifelong import Life
from lifelong.core.text import printable
from lifelong.report.drawing import SHADES
from lifelong.report.knowledge import MAX_CONCEPTS, MAX_NEIGHBOURS

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)], text = (selector) => all(selector)[0].innerText;
const click = (selector) => all(selector)[0].dispatchEvent(new MouseEvent("click"));
const found = {overflows: document.documentElement.scrollWidth > innerWidth};
%s
document.documentElement.textContent = "FOUND" + JSON.stringify(found) + "FOUND";
</script>"""
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")


def browse(store, probe):
    page = store.with_suffix(".html")
    Life(store).report(page)
    text = page.read_text("utf-8")
    assert not re.search(r"""<[^>]*\b(src|href)="(?!#|data:)|url\((?!#)|@import""", text)
    page.write_text(text + PROBE % probe, "utf-8")
    options = [f"--user-data-dir={store.parent / 'profile'}", "--window-size=1200,900", "--enable-logging=stderr"]
    done = subprocess.run([CHROMIUM, *OFFLINE, *options, "--dump-dom", page.as_uri()], capture_output=True, timeout=120)
    assert b":CONSOLE" not in done.stderr  # No script error, and nothing that the page's policy had to block.
    found = json.loads(html.unescape(done.stdout.decode().split("FOUND")[1]))
    assert not found.pop("overflows")
    return found


@needs_chromium
def test_a_reader_clicks_through_concepts_with_awkward_names(tmp_path):
    found = browse(
        make_awkward_store(tmp_path / "life.db"),
        """found.headline = text("h1");
        found.sections = all("section").map((section) => section.id);
        found.rows = all("#scores tbody th").map((cell) => cell.innerText);
        found.injected = all("img").length;
        found.sharing = all("#sharing tbody tr")[0].innerText;
        found.rules = text(".rules");
        click('#map [data-id="4"]');
        found.clicked = text("#card");
        click('#card [data-id="3"]');
        found.followed = text("#card h3");
        all("#search")[0].value = "[red]x smooth $";
        all("#search")[0].dispatchEvent(new Event("input"));
        found.matches = all("#map .node:not(.faded)").map((node) => node.dataset.id).sort();""",
    )
    assert found["headline"] == "The concept agent mastered 1 of 3 tasks and lost ground on 2."
    assert found["sections"] == ["scores", "curves", "metrics", "growth", "sharing", "concepts", "rules", "repeat"]
    assert found["rows"] == list(map(printable, AWKWARD))
    assert found["injected"] == 0
    assert found["sharing"].split()[-3:] == ["1", "1", "1"]
    assert f"if {AWKWARD[1]} > 0" in found["rules"] and "42" in found["rules"]
    assert all(part in found["clicked"] for part in ("Concept #4", f"{AWKWARD[1]} ≈ 4 ± 0.5", printable(AWKWARD[2])))
    assert found["followed"] == "Concept #3"
    assert found["matches"] == ["4", "5"]


@needs_chromium
def test_fifty_stages_and_thousands_of_concepts_fit_the_window(tmp_path):
    tasks, scores = [f"task-{number}" for number in range(10)], np.random.default_rng(0).random((51, 10))
    found = browse(
        make_store(tmp_path / "life.db", scores.tolist(), tasks, tasks * 5, concepts=40),
        """found.cells = all("#scores tbody td").length;
        found.scrolled = all(".scroll").filter((box) => box.scrollWidth > box.clientWidth + 8).length;
        found.nodes = all("#map .node").length;
        found.note = text("#concepts .note");""",
    )
    assert (found["cells"], found["scrolled"]) == (510, 0)
    assert MAX_CONCEPTS <= found["nodes"] <= MAX_CONCEPTS + MAX_NEIGHBOURS
    assert f"{found['nodes']:,} of 2,000" in found["note"]


@needs_chromium
def test_a_card_shows_a_continuous_action_in_its_range(life):
    life.train(env="steering:Raft", name="raft", steps=500, agent="steering:Helmsman")
    found = browse(
        life.path,
        """click('#map [data-id="2"]');
        found.card = text("#card");
        found.legend = text("#legend");
        found.bar = all("#card .range i")[0].getAttribute("style");
        found.rules = text(".rules");""",
    )
    assert "east -0.5 per x" in found["card"] and "-4" in found["card"].split()
    assert "east high" in found["legend"] and "east low" in found["legend"]
    assert found["bar"].startswith("margin-left:25%;width:25%")
    assert "north = -0.5 × y" in found["rules"] and "R² = 1.00" in found["rules"]


@needs_chromium
def test_a_card_does_not_take_a_conjunctions_share_for_the_whole_return(life, monkeypatch, request):
    monkeypatch.syspath_prepend(request.path.parents[1] / "concept")
    life.train(env="symbols:Rain-v0", name="rain", steps=300)
    card = browse(life.path, """found.card = text("#card");""")["card"].lower()
    assert "conjunctive" in card and "it adds to the expected return" in card


def test_scores_can_be_read_from_lightness_alone():
    luminance = SHADES(np.linspace(0, 1, 50))[:, :3] ** 2.2 @ [0.2126, 0.7152, 0.0722]
    assert (np.diff(luminance) < 0).all()
