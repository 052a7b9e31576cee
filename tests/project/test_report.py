import html
import json
import os
import random
import re
import subprocess

import pytest

from fstlm import build
from fstlm.project import charts

MARKUP = "<img/src=x><script>alert(1)</script>&amp;{{7*7}}"
# Appended to a copy of the page, to say what the browser made of it.
PROBE = """<script>
const texts = selector => [...document.querySelectorAll(selector)].map(one => one.innerText.trim());
const bounds = one => one.getBoundingClientRect();
const inside = (one, frame = bounds(one.ownerSVGElement), box = bounds(one)) =>
    box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom;
document.title = JSON.stringify({
    models: texts("#models b"), cells: texts("td, th"), plots: texts("figcaption"),
    active: document.querySelectorAll("script, img, link, iframe, [src], [href]").length,
    lines: [...document.querySelectorAll("polyline")].map(line => line.getBoundingClientRect().width),
    clipped: [...document.querySelectorAll("figure text, figure circle")].filter(one => !inside(one)).length,
    overflow: document.documentElement.scrollWidth - innerWidth,
});
</script>"""


@pytest.fixture
def in_browser(write, tmp_path, program):
    def look(built):
        page = (built.folder / "report.html").read_text()
        assert not re.search(r"https?:|url\(|@import", page) and str(tmp_path) not in page
        probed = write("probed.html", re.sub(r"<meta http-equiv.*", "", page) + PROBE)
        flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
        flags += " --disable-component-update --disable-sync --dump-dom --window-size=500,900"
        flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [
            program("chromium"),
            *flags.split(),
            f"--user-data-dir={tmp_path / 'profile'}",
            probed.as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
        return json.loads(html.unescape(re.search(r"<title>(.*?)</title>", dom)[1]))

    return look


def test_the_page_in_a_narrow_browser(lights, tmp_path, in_browser):
    for name in ("train", "test"):
        with open(tmp_path / f"{name}.jsonl", "a") as turns:
            turns.write(json.dumps({"state": MARKUP, "ref": f"yes {MARKUP}", "hyps": ["yes"]}) + "\n")
    built = build(
        lights('turns = "train.jsonl"', 'corpora = "chatter.txt"', 'dev = "dev.jsonl"', 'test = "test.jsonl"')
    )
    seen = in_browser(built)

    assert seen["models"] == [model["name"] for model in built.report["models"]]
    assert {f"{model['wer']:.1f}%" for model in built.report["models"] if "wer" in model} <= set(
        seen["cells"]
    )
    assert {MARKUP, f"yes {MARKUP}"} <= set(seen["cells"]) and seen["active"] == 1  # the probe itself
    assert len(seen["plots"]) == len(seen["lines"]) == 6 and min(seen["lines"]) > 200
    assert seen["clipped"] == 0 and seen["overflow"] <= 0


def test_the_parts_on_speech_in_a_narrow_browser(write, tmp_path, program, library, in_browser):
    library("pocketsphinx")
    write("g.jsgf", "public <a> = buy some (/3/ meat {item=<b>} | /1/ meet {item=<i>}) {buy};")
    subprocess.run(
        [program("flite"), "-voice", "rms", "-t", "buy some meat", "-o", tmp_path / "0.wav"], check=True
    )
    write("dev.jsonl", json.dumps({"audio": "0.wav", "moves": ["buy"], "slots": {MARKUP: "meat"}}))
    keys = (
        'grammar = "g.jsgf"\ndev = "dev.jsonl"\nvoices = "rms"\nspoken_sentences = 2\nsnr = 30\nlm_weight = 7'
    )
    seen = in_browser(build(write("recipe.toml", keys)))

    assert seen["models"] == ["network", "grammar", "decoder"]
    assert {MARKUP, "100.0%", "<b>", "<i>", "combination"} <= set(seen["cells"]) and seen["active"] == 1
    assert seen["plots"] == ["Wrong acceptances, % of turns"]
    assert seen["clipped"] == 0 and seen["overflow"] <= 0


@pytest.mark.parametrize(
    ("lines", "caution"),
    [
        ((), "not yet measured"),
        (('dev = "dev.txt"',), "optimistic"),
        (('test = "test.txt"',), "are defaults"),
    ],
)
def test_the_page_says_what_its_figures_lack(lights, lines, caution):
    assert caution in (build(lights(*lines)).folder / "report.html").read_text()


def test_what_to_fix_comes_from_dev_and_not_from_test(lights):
    uncovered = build(lights('dev = "dev.txt"', 'test = "test.txt"')).report["coverage"]["uncovered"]
    assert {"text": "yes please", "count": 3, "nearest": "yes", "edits": 1} in uncovered
    assert "dim" not in str(uncovered)


def test_points_stay_in_the_frame_and_ticks_tell_the_truth():
    rng = random.Random(0)
    for _ in range(300):
        level, spread = rng.choice([0, 10 ** rng.uniform(-1, 4)]), rng.choice([0, 10 ** rng.uniform(-4, 3)])
        records = [
            {"x": round(10 ** rng.uniform(0, 7)), "y": level + spread * rng.random()} for _ in range(4)
        ]
        chart = charts.Chart.of(records, "x", "y")
        (low, least), (high, most) = (
            (at, float(label.replace(",", ""))) for at, label in (chart.y_ticks[0], chart.y_ticks[-1])
        )
        for across, down, _, value in chart.points:
            assert charts.LEFT <= across <= charts.RIGHT and charts.TOP <= down <= charts.BOTTOM
            assert down == pytest.approx(low + (high - low) * (value - least) / (most - least), abs=0.06)
        assert 2 <= len({label for _, label in chart.y_ticks}) == len(chart.y_ticks) <= 7
