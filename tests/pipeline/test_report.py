"""The report, in Chromium and in Firefox. Each needs its WebDriver on PATH too."""

import os
import shutil
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import av
import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from visemic.data.errors import InputError
from visemic.data.labels import Labels
from visemic.data.language.inventory import MPEG4
from visemic.data.segments import Gap, Reading, Viseme, Word
from visemic.data.track import Track, load_track
from visemic.decoding.files import Outcome
from visemic.labelling.evaluation import ClipScore, Evaluation
from visemic.synthetic import plan_speech
from visemic.synthetic.voice import say, write_wav
from visemic.tools.preview import write_previews
from visemic.tools.report import write_report


def track_of(text, **fields):
    """Half a second for each name."""
    names = enumerate(text.split())
    visemes = tuple(Viseme(n / 2, (n + 1) / 2, MPEG4.index(name), name) for n, name in names)
    return Track("", visemes[-1].end, visemes, **fields)


SAID = track_of("sil PP ih sil", words=(Word(0.5, 1.5, "bee"),))
READ = Track(
    "",
    2,
    (Viseme(0, 0.5, 0, "sil"), Viseme(0.5, 1, 1, "PP", 0.9, 0.7), Viseme(1, 1.5, 11, "E", 0.3, 0.6)),
    gaps=(Gap(1.5, 2, "no face"),),
    words=(Word(0.5, 1.5, "bay", 0.4, ("may",)),),
    nbest=(Reading("bay", 0.4),),
    evidence="audio",
)
LECTURE = Track("", 3600, tuple(Viseme(n / 10, (n + 1) / 10, n % 15, MPEG4[n % 15]) for n in range(36_000)))
NOTE_FAULTS = "<script>faults = []; onerror = message => { faults.push(message) }</script>"


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on PATH")


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium", "chromium-browser", "google-chrome")
    flags = ["headless", "disable-gpu", "disable-quic", "disable-background-networking", "mute-audio"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(options, webdriver.ChromeService(on_path("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = on_path("firefox-esr", "firefox")
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(on_path("geckodriver")))


class Page:
    def __init__(self, browser, folder):
        self.browser, self.downloads, self.report = *browser, folder / "out/report.html"

    def write(self, rows, title="A run", skipped=()):
        """Each row is a path, its track or None, and its truth or None."""
        outcomes, scores = [], []
        for path, track, truth in rows:
            track = track and replace(track, source=str(path))
            error = None if track else InputError(path, "no face found")
            outcomes.append(Outcome(path.stem, path, track, error))
            if truth:
                labels = Labels(path, tuple(word.word for word in truth.words), truth.visemes, truth.words)
                scores.append(ClipScore(path.stem, track, labels, seen=False))
        write_report(self.report, outcomes, Evaluation(MPEG4, tuple(scores), skipped=skipped), title)
        self.report.write_text(self.report.read_text().replace("<style>", f"{NOTE_FAULTS}<style>", 1))

    def show(self, *arguments, **options):
        self.write(*arguments, **options)
        self.browser.get(self.report.as_uri())

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def value(self, expression):
        # Firefox's driver runs scripts apart from the page's own names, which the page's eval can see.
        return self.browser.execute_script("return window.eval(arguments[0])", expression)

    def texts(self, selector):
        texts = self.value(f"[...document.querySelectorAll('{selector}')].map(each => each.textContent)")
        return [" ".join(text.split()) for text in texts]

    def until(self, expression):
        WebDriverWait(self.browser, 20, 0.02).until(lambda _: self.value(expression), expression)

    def until_caption(self, text):
        self.until(f"$('now').textContent === {text!r}")

    def pointer_at(self, seconds, row="read"):
        """A `row` of None is the time axis."""
        x = self.value(f"timeline.xOf({seconds}) - $('timeline').clientWidth / 2")
        y = self.value(f"timeline.rows.find(row => row.label === '{row}').top + 10") if row else 10
        y -= self.value("timeline.height / 2")
        self.value("$('timeline').scrollIntoView({block: 'nearest'})")
        return ActionChains(self.browser, 0).move_to_element_with_offset(
            self["#timeline"], round(x), round(y)
        )

    def seek(self, seconds):
        self.pointer_at(seconds, None).click().perform()

    def drag(self, start, end, row="read"):
        pixels = round(self.value(f"{end - start} * timeline.scale"))
        self.pointer_at(start, row).click_and_hold().move_by_offset(pixels, 0).release().perform()

    def keys(self, *keys):
        self["#timeline"].send_keys(*keys)

    def retype(self, selector, *keys):
        self[selector].send_keys(Keys.CONTROL, "a")
        self[selector].send_keys(*keys)

    def segments(self):
        return [tuple(row) for row in self.value("track.segments.map(s => [s.start, s.name ?? s.reason])")]

    def warns_of_leaving(self):
        return self.value("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    def drawn_labels(self):
        return self.value("""{
            const pens = CanvasRenderingContext2D.prototype, original = pens.fillText, labels = [];
            pens.fillText = text => labels.push(text);
            refresh();
            pens.fillText = original;
            labels }""")


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with request.param(downloads) as driver:
        driver.set_window_size(1280, 1000)
        yield driver, downloads


@pytest.fixture
def page(browser, tmp_path):
    """The page must neither raise nor fetch."""
    page = Page(browser, tmp_path)
    yield page
    page.browser.save_screenshot(tmp_path / "report.png")
    assert page.value("faults") == []
    assert (
        page.value("performance.getEntriesByType('resource').filter(each => /^http/.test(each.name))") == []
    )
    page.value("for (const each of clips) each.track = null")
    page.browser.switch_to.default_content()


def film(path, codec="libx264", first_second=0, sound=False, level=0):
    """Two seconds of a picture that brightens by 5 levels a frame."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as file:
        video = file.add_stream(codec, 25)
        video.cctx.width = video.cctx.height = 64
        audio = file.add_stream("aac", 16_000, layout="mono") if sound else None
        for number in range(50):
            frame = av.VideoFrame.from_ndarray(np.full((64, 64, 3), level + 5 * number, np.uint8), "rgb24")
            frame.pts, frame.time_base = 25 * first_second + number, Fraction(1, 25)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 32_000), np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = 16_000, 0
            file.mux([*audio.encode(samples), *audio.encode()])
    return path


def preview(path, folder):
    READ.save(folder / "saved.json")
    write_previews([path], f"{folder}/out/", track=folder / "saved.json")


@pytest.mark.parametrize(
    ("name", "codec", "first_second"),
    [("a #1 č%.mp4", "libx264", 0), ("late.mp4", "libx264", 600), ("late.webm", "libvpx", 600)],
)
def test_the_timeline_seeks_the_recording_and_follows_it(page, tmp_path, name, codec, first_second):
    page.show([(film(tmp_path / "my talks" / name, codec, first_second), READ, SAID)])
    page.until("!$('video').hidden && $('video').readyState > 1")
    page.seek(1.25)
    page.until("!$('video').seeking")
    assert page["#now"].text == "E 30%"
    assert page.value("$('video').duration - $('video').currentTime") == pytest.approx(0.75, abs=0.06)
    page["#play"].click()
    page.until("!player.playing && player.time === 2")
    assert page.value("$('video').duration - $('video').played.end($('video').played.length - 1)") < 0.1
    assert (page["#now"].text, page["#play"].text) == ("no face", "Play")
    assert page["#notes"].text == "no face for 0.50 s, first at 1.50 s"


def test_a_click_plays_one_viseme_and_pause_names_the_one_that_is_showing(page, tmp_path):
    page.show([(film(tmp_path / "a.mp4"), READ, None)])
    page.until("$('video').readyState > 1")
    page.pointer_at(0.9).click().perform()
    page.until("!player.playing && player.time === 0.75")
    start, end = page.value("[$('video').played.start(0), $('video').played.end(0)]")
    assert start == pytest.approx(0.5, abs=0.02) and 0.99 <= end < 1.5
    assert page["#now"].text == "PP 90%"
    page.value("player.play(); $('video').currentTime = 1.2; $('play').click()")
    assert page["#now"].text == "E 30%"


def test_errors_are_marked_where_they_happen_and_ranked(page):
    said, read = track_of("sil ih PP DD oh ih SS sil FF sil"), track_of("sil E PP sil oh E SS aa FF sil")
    page.show(
        [(Path("a.mp4"), read, said), (Path("b.mp4"), READ, SAID), (Path("c.mp4"), SAID, track_of("FF ih"))]
    )
    errors = ["0.50 s: ih read as E", "1.50 s: DD missed", "2.50 s: ih read as E", "3.50 s: aa inserted"]
    assert page.texts("#errors button") == errors
    page["#zoom-all"].click()
    y = "timeline.rows.find(row => row.label === 'errors').top + 3"
    marks = [
        page.value(f"timeline.pen.getImageData(timeline.xOf({time}), {y}, 1, 1).data[0]")
        for time in (2.1, 2.6)
    ]
    assert marks == [0, 197]
    page["#errors button:last-of-type"].click()
    page.until_caption("aa 100%")
    assert page.texts("#ranked li") == ["ih read as E 3", "FF read as PP 1", "aa inserted 1", "DD missed 1"]
    assert page.texts('#confusion [style$="1.00"].wrong') == ["3"]
    for _ in range(3):
        page["#ranked button"].click()
    page.until("!player.playing")
    assert (page["#name"].text, page["#now"].text) == ("b", "E 30%")


def test_one_clip_has_no_interval_and_unscored_clips_say_why(page):
    page.show([(Path("a.mp4"), READ, SAID)])
    assert page.texts("#summary li")[0] == "Viseme accuracy: 50.0% on 1 clip"
    page.show([(Path("a.mp4"), READ, None)], skipped=("a.mp4: its transcript does not match",))
    assert page.texts("#skipped li") == ["a.mp4: its transcript does not match"]
    assert not page.texts("#confusion")


def test_a_folder_run_reports_why_its_only_clip_was_not_scored(tmp_path, cli):
    write_wav(tmp_path / "lines/a.wav", say(["we"])[0])
    (tmp_path / "lines/a.TextGrid").write_text("damaged")
    cli("pipeline", tmp_path / "lines", "-o", tmp_path / "out")
    assert "is not a TextGrid" in (tmp_path / "out/report.html").read_text()


def test_a_picture_that_cannot_be_shown_falls_back_on_a_current_preview(page, tmp_path):
    rows = [(film(tmp_path / "a.mp4", "mpeg4", sound=True), READ, None)]
    page.show(rows)
    page.until("!$('unplayable').hidden")
    assert "only its sound plays" in page["#unplayable"].text and not page["#video"].is_displayed()
    preview(tmp_path / "a.mp4", tmp_path)
    page.show(rows)
    page.until("!$('video').hidden")
    assert page.value("$('video').src").endswith("a.preview.mp4") and not page["#unplayable"].is_displayed()
    film(tmp_path / "a.mp4", "mpeg4", sound=True, level=9)
    page.show(rows)
    page.until("!$('unplayable').hidden")
    assert "not made from this recording" in page["#unplayable"].text and not page["#video"].is_displayed()


def test_without_its_recording_the_drawn_face_plays(page):
    page.show([(Path("gone.mpg"), READ, None)])
    page.until("!$('unplayable').hidden")
    assert "only the drawn face moves" in page["#unplayable"].text
    page.seek(1.3)
    assert page.value("$('face').src === faces.E")
    page["#play"].click()
    page.until_caption("no face")


def test_edits_can_be_undone_and_downloaded_and_are_not_lost_unwarned(page):
    page.show([(Path("line.wav"), READ, None), (Path("other.wav"), SAID, None)])
    original = page.segments()
    assert not page.warns_of_leaving()
    page.seek(1.25)
    Select(page["#viseme"]).select_by_visible_text("ih")
    page.drag(1.0, 0.8)
    moved = page.segments()[2][0]
    assert moved == pytest.approx(0.8, abs=0.005)
    page.drag(0.5, 1.7)
    assert page.segments()[1][0] == pytest.approx(moved - 0.01)
    for _ in range(3):
        page["#undo"].click()
    assert page.segments() == original and not page.warns_of_leaving()
    for _ in range(2):
        page["#redo"].click()
    page["#clips button:nth-child(2)"].click()
    assert page.warns_of_leaving() and page.texts("#clips .unsaved span")[0] == "line"
    page["#clips button"].click()
    page["#download"].click()
    file = page.downloads / "line.json"
    WebDriverWait(page.browser, 20, 0.02).until(lambda _: file.exists() and file.stat().st_size)
    silence, closure, _ = READ.visemes
    visemes = silence, replace(closure, end=moved), Viseme(moved, 1.5, 12, "ih", 1, 0.6)
    assert load_track(file) == replace(READ, source="line.wav", visemes=visemes)
    assert not page.warns_of_leaving()


def test_the_keyboard_steps_edits_and_plays(page):
    page.show([(Path(f"clip{number}.wav"), READ, SAID) for number in range(30)])
    page.keys(Keys.RIGHT, Keys.RIGHT)
    assert page["#now"].text == "E 30%"
    page.keys(Keys.DOWN, Keys.SHIFT, Keys.RIGHT, Keys.RIGHT)
    page.keys("s", Keys.END, Keys.UP)
    assert page.segments() == [(0, "sil"), (0.5, "PP"), (1, "ih"), (1.25, "ih"), (1.52, "oh")]
    page.keys(Keys.CONTROL, "zz")
    assert page.segments()[2:] == [(1, "ih"), (1.52, "no face")]
    page.keys(Keys.HOME, Keys.RIGHT)
    page.retype("#end", "0.9", Keys.ENTER)
    assert page.segments()[2] == (0.9, "ih")
    page.keys(Keys.SPACE)
    page.until_caption("no face")
    assert page.value("[...$('clips').children].filter(row => row.tabIndex >= 0).length") == 1
    page["#clips button"].send_keys(Keys.DOWN, Keys.TAB)
    assert (page["#name"].text, page.value("document.activeElement.id")) == ("clip1", "play")


def test_zoom_shows_the_name_of_the_briefest_viseme(page):
    edges = [(0, 5, "sil"), (5, 5.01, "TH"), (5.01, 5.04, "CH"), (5.04, 10, "sil")]
    track = Track("", 10, tuple(Viseme(a, b, MPEG4.index(name), name) for a, b, name in edges))
    page.show([(Path("a.wav"), track, None)])
    page.keys(Keys.RIGHT)
    assert {"TH", "CH"} & set(page.drawn_labels()) == {"CH"}
    place = page.value("timeline.xOf(5.005)")
    page.keys("+")
    page["#zoom-in"].click()
    assert "TH" in page.drawn_labels() and page.value("timeline.xOf(5.005)") == pytest.approx(place)
    page["#zoom-all"].click()
    assert page.value("[timeline.start, timeline.seconds]") == pytest.approx([0, 10])
    wheel = ActionChains(page.browser, 0).key_down(Keys.CONTROL)
    wheel.scroll_from_origin(ScrollOrigin.from_element(page["#timeline"]), 0, -100).key_up(
        Keys.CONTROL
    ).perform()
    page.until("timeline.seconds < 9")
    colours = [bytes.fromhex(colour[1:]) for colour in page.value("Object.values(COLOURS)")]
    assert min(np.linalg.norm(np.subtract([*a], [*b])) for a, b in combinations(colours, 2)) > 45


def test_an_hour_long_clip_has_an_overview_and_can_be_dragged(page):
    page.show([(Path("lecture.mp4"), LECTURE, None)])
    offset = round(page.value("GUTTER + 0.75 * timeline.width - $('overview').clientWidth / 2"))
    ActionChains(page.browser, 0).move_to_element_with_offset(page["#overview"], offset, 0).click().perform()
    time, start = page.value("[player.time, timeline.start]")
    assert time == pytest.approx(2700, abs=8) and start < time < start + 3
    assert page["#now"].text == f"{MPEG4[int(10 * time) % 15]} 100%"
    page.drag(time, time - 1, row=None)
    assert page.value("[player.time, timeline.start]") == pytest.approx([time, start + 1], abs=0.01)


def test_a_phone_shows_everything_and_can_edit(page):
    name = "the_longest_name_that_anyone_gave_a_line_of_the_second_act_take_12"
    page.write([(Path(f"{name}.mp4"), READ, SAID)])
    # Firefox's window cannot be made so narrow.
    (phone := page.report.with_name("phone.html")).write_text("<iframe src=report.html width=360 height=800>")
    page.browser.get(phone.as_uri())
    page.browser.switch_to.frame(0)
    assert page.value("innerWidth") == 360 and page.value("document.documentElement.scrollWidth") <= 360
    assert page.value(
        "[...document.querySelectorAll('.row span')].every(s => s.scrollWidth <= s.clientWidth)"
    )
    page["#zoom-all"].click()
    page.drag(1.0, 0.75)
    assert page.segments()[2][0] == pytest.approx(0.75, abs=0.01)


def test_names_and_words_stay_text(page):
    odd = "<!--<script><img src=x onerror=document.title=1>{{7*7}}'\"&amp;"
    said = replace(SAID, words=(Word(0.5, 1.5, f"</script>{odd}"),), warnings=(odd,))
    page.show([(Path(f"{odd}.mp4"), said, said), (Path(f"{odd}2.mp4"), None, None)], title=odd)
    assert page.browser.title == page["h1"].text == page["#name"].text == page["#notes"].text == odd
    assert page["#text"].text == f"“</script>{odd}”"
    assert page["#failures li"].text == f"{odd}2.mp4: no face found"
    assert len(page.texts("img")) == 1


def test_the_list_forgives_the_filter_marks_warnings_and_agrees_with_its_controls(page, tmp_path):
    warned = replace(SAID, warnings=("damaged data",))
    names = {"clip10.mp4": SAID, "clip2.mov": warned, "cafe\u0301.mp4": SAID}
    page.show([(Path(name), track, None) for name, track in names.items()])
    assert page.texts("#clips span:first-child") == ["cafe\u0301", "clip2", "clip10"]
    assert page.texts("#clips .warned span:first-child") == ["clip2"]
    for typed, found in {"clip10 ": "clip10", "Caf\u00e9": "cafe\u0301", "clip2.mov": "clip2"}.items():
        page.retype("#filter", typed)
        assert page.texts("#clips span:first-child") == [found]
    Select(page["#speed"]).select_by_value("0.5")
    (tmp_path / "elsewhere.html").write_text("Elsewhere")
    page.browser.get((tmp_path / "elsewhere.html").as_uri())
    page.browser.back()
    assert page["#count"].text == ("1 of 3" if page.value("$('filter').value") else "3 of 3")
    assert page.value("player.speed == $('speed').value")


def test_a_thousand_clips_can_be_filtered_and_ordered(page):
    track = plan_speech("bin blue at l eight please")
    rows = [(Path(f"clip{number:03}.mp4"), track, track) for number in range(998)]
    page.show([*rows, (Path("worst.mp4"), READ, SAID), (Path("broken.mp4"), None, None)])
    assert page.report.stat().st_size < 2_000_000
    for order, first in (("accuracy", "worst"), ("confidence", "worst"), ("trouble", "broken")):
        Select(page["#order"]).select_by_value(order)
        page["#clips button"].click()
        assert page["#name"].text == first
    assert page["#notes"].text == "broken.mp4: no face found"
    page["#filter"].send_keys("CLIP99")
    assert page["#count"].text == "8 of 1000"
    page["#clips button"].send_keys(Keys.DOWN)
    assert page["#name"].text == "clip991"
