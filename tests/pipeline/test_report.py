import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from visemic.data.errors import InputError
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Gap, Viseme, Word
from visemic.data.track import Track
from visemic.decoding.files import Outcome
from visemic.labelling.evaluation import ClipScore, Evaluation
from visemic.synthetic import animate, plan_speech, write_video
from visemic.tools.report import write_report

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")

SAID = Track(
    "",
    2,
    (Viseme(0, 0.5, 0, "sil"), Viseme(0.5, 1, 1, "PP"), Viseme(1, 1.5, 12, "ih"), Viseme(1.5, 2, 0, "sil")),
    words=(Word(0.5, 1.5, "bee"),),
)
READ = Track(
    "",
    2,
    (Viseme(0, 0.5, 0, "sil"), Viseme(0.5, 1, 1, "PP", 0.9), Viseme(1, 1.5, 11, "E", 0.3)),
    gaps=(Gap(1.5, 2, "no face"),),
)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Open the report of (path, track or None, truth or None) rows. It must not raise or fetch."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request))

    def show(rows, title="A run"):
        outcomes, scores = [], []
        for path, track, truth in rows:
            track = track and replace(track, source=str(path))
            outcomes.append(
                Outcome(path.stem, path, track, None if track else InputError(path, "no face found"))
            )
            if truth:
                labels = Labels(path, tuple(word.word for word in truth.words), truth.visemes, truth.words)
                scores.append(ClipScore(path.stem, track, labels, seen=False))
        write_report(tmp_path / "out/report.html", outcomes, Evaluation(MPEG4, tuple(scores)), title)
        page.goto((tmp_path / "out/report.html").as_uri())
        return page

    yield show
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    page.close()
    assert not faults


def click_at(page, seconds):
    page.click("#timeline", position={"x": page.evaluate(f"GUTTER + {seconds} * timeline.scale"), "y": 40})


def test_the_timeline_seeks_the_recording_and_follows_it(show, tmp_path):
    write_video(path := tmp_path / "my talks" / "a #1 č%.mp4", animate(SAID))
    page = show([(path, READ, SAID)])
    expect(page.locator("#video")).to_be_visible()
    click_at(page, 0.75)
    expect(page.locator("#now")).to_have_text("PP 90%")
    assert page.evaluate("video.currentTime") == pytest.approx(0.75, abs=0.01)
    page.click("#play")
    expect(page.locator("#now")).to_have_text("no face")
    assert page.evaluate("video.currentTime") >= 1.5
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#notes")).to_have_text("no face for 0.50 s, first at 1.50 s")


def test_labels_bring_the_reference_and_the_confusions(show):
    page = show([(Path("a.mp4"), READ, SAID)])
    expect(page.locator("#summary")).to_contain_text("Free viseme accuracy: 50.0%")
    assert page.locator("#pairs span").all_inner_texts() == ["PP\nPP", "ih\nE"]
    assert page.evaluate("timeline.rows.map(row => row[0])") == ["read", "said", "text"]
    cells = [row.split("\t") for row in page.locator("#confusion tr").all_inner_texts()]
    counts = {
        (row[0], read): n for row in cells[1:] for read, n in zip(cells[0][1:], row[1:], strict=True) if n
    }
    assert counts == {("PP", "PP"): "1", ("ih", "E"): "1"}


def test_without_its_recording_the_drawn_face_plays_or_else_a_preview(show, tmp_path):
    write_video(tmp_path / "out/b.preview.mp4", animate(SAID))
    page = show([(tmp_path / "a.mpg", READ, None), (tmp_path / "b.mpg", READ, None)])
    expect(page.locator("#unplayable")).to_be_visible()
    expect(page.locator("#confusion")).to_have_count(0)
    click_at(page, 1.3)
    assert page.evaluate("$('face').src === faces.E")
    page.click("#play")
    expect(page.locator("#now")).to_have_text("no face")
    page.click("#clips button >> nth=1")
    expect(page.locator("#video")).to_be_visible()


def test_names_and_words_stay_text(show):
    odd = "<!--<script><img src=x onerror=document.title=1>{{7*7}}'\"&amp;"
    said = replace(SAID, words=(Word(0.5, 1.5, f"</script>{odd}"),))
    page = show([(Path(f"{odd}.mp4"), said, said), (Path(f"{odd}2.mp4"), None, None)], title=odd)
    assert page.title() == page.inner_text("h1") == page.inner_text("#name") == odd
    assert page.inner_text("#text") == f"“</script>{odd}”"
    assert page.inner_text("#failures li") == f"{odd}2.mp4: no face found"
    expect(page.locator("img")).to_have_count(1)


def test_a_thousand_clips_can_be_filtered_and_ordered(show, tmp_path):
    track = plan_speech("bin blue at l eight please")
    rows = [(Path(f"clip{number:03}.mp4"), track, track) for number in range(998)]
    page = show([*rows, (Path("worst.mp4"), READ, SAID), (Path("broken.mp4"), None, None)])
    assert (tmp_path / "out/report.html").stat().st_size < 2_000_000
    for order, first in (("accuracy", "worst"), ("confidence", "worst"), ("trouble", "broken")):
        page.select_option("#order", order)
        page.click("#clips button >> nth=0")
        expect(page.locator("#name")).to_have_text(first)
    expect(page.locator("#notes")).to_have_text("broken.mp4: no face found")
    page.fill("#filter", "CLIP99")
    expect(page.locator("#count")).to_have_text("8 of 1000")
    page.press("#clips button >> nth=0", "ArrowDown")
    expect(page.locator("#name")).to_have_text("clip991")


def test_an_hour_long_clip_scrolls_to_the_position(show):
    visemes = tuple(Viseme(n / 10, (n + 1) / 10, n % 15, MPEG4[n % 15]) for n in range(36_000))
    page = show([(Path("lecture.mp4"), Track("", 3600, visemes), None)])
    page.fill("#position", "3000.15")
    expect(page.locator("#now")).to_have_text("PP 100%")
    assert 2995 < page.evaluate("timeline.start") < 3000.15
