"""`visemic serve`, in a process of its own, and its page in Chromium with a file as the camera."""

import asyncio
import base64
import json
import os
import shutil
import stat
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.wait import WebDriverWait
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

import visemic
from visemic.stages.mouth import track_mouths
from visemic.stages.video import pictures_of
from visemic.synthetic import Looks, Mouth, Pose, draw_face
from visemic.tools.serve.hints import hint_for
from visemic.tools.serve.server import MAX_MESSAGE_BYTES

HOSTILE = "../<b>tea</b> & “cake”?"
VOICE = """
spoken = [];
speechSynthesis.getVoices = () => [{ name: "far" }, { name: "near", localService: true }];
SpeechSynthesisUtterance = class { constructor(text) { this.text = text } };
speechSynthesis.speak = ({ text, voice }) => spoken.push([text, voice.name]);
"""


@contextmanager
def serving(folder):
    command = [sys.executable, "-m", "visemic", "serve", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "private"
    with serving(folder) as address:
        yield urlsplit(address), folder


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]} on PATH")


def chromium(*flags):
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium", "chromium-browser", "google-chrome")
    flags += (
        "headless",
        "disable-gpu",
        "disable-quic",
        "disable-background-networking",
        "window-size=768,1100",
    )
    flags += ("use-fake-device-for-media-stream",)
    for flag in flags + ("no-sandbox",) * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    browser = webdriver.Chrome(options, webdriver.ChromeService(on_path("chromedriver")))
    browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": VOICE})
    return browser


def film(path, frames):
    """Chromium plays this in a loop, from when a page next opens the camera."""
    with av.open(str(path.with_suffix(".new")), "w", format="yuv4mpegpipe") as output:
        stream = output.add_stream("rawvideo", 25, width=frames.shape[2], height=frames.shape[1])
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
    path.with_suffix(".new").replace(path)


def wait_for(browser, id, text):
    WebDriverWait(browser, 60, 0.05).until(lambda _: text in browser.find_element("id", id).text, text)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def click(browser, selector):
    browser.find_element("css selector", selector).send_keys(Keys.ENTER)


def confirm(browser, selector):
    click(browser, selector)
    press(browser, Keys.TAB, Keys.ENTER)


def wait_until(condition):
    WebDriverWait(None, 60, 0.05).until(lambda _: condition())


def test_phrases_are_enrolled_through_the_page_and_read_after_a_restart(mouthing, tmp_path):
    camera, folder = tmp_path / "camera.y4m", tmp_path / "private"
    said = {HOSTILE: "banana farm", "спасибо": "show both"}

    def takes():
        return sorted(folder.glob("*/take-*.mkv"))

    with ExitStack() as stack:
        flags = "use-fake-ui-for-media-stream", f"use-file-for-fake-video-capture={camera}"
        film(camera, mouthing("")[0])
        browser = stack.enter_context(chromium(*flags))
        with serving(folder) as address:
            for text, words in said.items():
                browser.get("about:blank")
                film(camera, mouthing(words, seed=1, rest=0.5)[0])
                browser.get(address)
                wait_for(browser, "hint", "Your lips are in view")
                click(browser, "#show-phrases")
                press(browser, text, Keys.ENTER)
                wait_for(browser, "wanted", text)
                wait_for(browser, "notice", "is recorded")
            assert len(browser.find_element("css selector", "polygon").get_attribute("points").split()) == 20
            first = takes()
            assert len(first) == 6

            wait_for(browser, "accuracy", "6 of 6")
            click(browser, "#list > li:last-child summary")
            old_list = browser.find_element("css selector", "#list > li")
            click(browser, "[aria-label='Redo: Take 1 of спасибо']")
            wait_for(browser, "notice", "is recorded")
            WebDriverWait(browser, 60, 0.05).until(staleness_of(old_list))
            assert len(takes()) == 6 and len(set(first) - set(takes())) == 1
            confirm(browser, "[aria-label='Delete: Take 2 of спасибо']")
            wait_for(browser, "list", "2 takes")
        wait_for(browser, "fault", "The connection to visemic is lost")
        assert {entry.text for entry in visemic.enrol(folder, jobs=1, cache=False).phrasebook.entries} == set(
            said
        )

        with serving(folder) as address:
            browser.get("about:blank")
            film(camera, mouthing(*said.values(), seed=7)[0])
            browser.get(address)
            for text in said:
                wait_for(browser, "said", text)
            spoken = set(map(tuple, browser.execute_script("return spoken")))
            assert spoken == {(text, "near") for text in said}

            press(browser, "p", "2")
            wait_for(browser, "notice", "Learned")
            assert len(takes()) == 6
            press(browser, "u")
            wait_until(lambda: len(takes()) == 5)

            click(browser, "#show-phrases")
            assert browser.find_element("id", "folder").text == str(folder)
            assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
            confirm(browser, "#erase")
            wait_until(lambda: [path.name for path in folder.iterdir()] == [".settings.json"])
            loaded = browser.execute_script(
                "return performance.getEntriesByType('resource').map(r => r.name)"
            )
            assert loaded and all(name.startswith(address) for name in loaded)


def test_a_denied_camera_gets_a_plain_message(site):
    with chromium("deny-permission-prompts") as browser:
        browser.get(site[0].geturl())
        wait_for(browser, "fault", "The camera is blocked")


def status_of(address, path, **headers):
    connection = HTTPConnection(address.netloc)
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def test_only_its_own_page_is_served(site):
    address, folder = site
    assert address.hostname == "127.0.0.1" and status_of(address, address.path) == 200
    for path in ("/", "/guess/", "/guess/page.js", "/guess/socket"):
        assert status_of(address, path) == 403
    assert status_of(address, address.path, Host=f"example.test:{address.port}") == 403
    assert status_of(address, address.path, Origin="http://example.test") == 403
    assert status_of(address, address.path + "../server.py") == 403
    assert os.name == "nt" or stat.S_IMODE(folder.stat().st_mode) == 0o700


def answers(address, *messages, **headers):
    """The answer to each message, past the library that comes first. None if the socket was closed."""

    async def converse():
        url = f"ws://{address.netloc}{address.path}socket"
        socket, replies = await websocket_connect(HTTPRequest(url, headers=headers)), []
        await socket.read_message()
        for message in messages:
            await socket.write_message(message if isinstance(message, str) else json.dumps(message))
            while (reply := await socket.read_message()) and json.loads(reply)["kind"] == "seen":
                pass
            replies.append(reply and json.loads(reply)["text"])
        socket.close()
        return replies

    return asyncio.run(converse())


def test_the_socket_refuses_other_sites_and_what_is_over_its_limits(site):
    address, _ = site
    with pytest.raises(HTTPClientError, match="403"):
        answers(address, Origin=f"http://127.0.0.1:{address.port + 1}")
    huge = base64.b64encode(cv2.imencode(".jpg", np.zeros((2000, 2000), np.uint8))[1]).decode()
    replies = answers(
        address,
        {"do": "see", "time": 0, "jpeg": huge},
        {"do": "add", "text": "é" * 200},
        {"do": "remove", "text": ".."},
        "not JSON",
        {"do": "add", "text": " Yes "},
        {"do": "add", "text": "yes"},
        "x" * (MAX_MESSAGE_BYTES + 1),
    )
    wanted = "too large", "too long", "no longer there", "not understood", "Yes", "already have"
    assert all(words in reply for words, reply in zip(wanted, replies, strict=False)) and replies[-1] is None


def test_a_folder_of_other_files_is_not_taken_over(tmp_path, cli):
    Path(tmp_path, "holiday").mkdir()
    result = cli("serve", tmp_path, "--no-browser")
    assert result.code == 1 and "holds other files" in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["holiday"]


@pytest.mark.parametrize(
    ("size", "turn", "light", "words"),
    [
        (192, 0, 1, ""),
        (192, 0, 0.2, "dark"),
        (72, 0, 1, "small"),
        (192, 50, 1, "turned"),
        (192, 0, -1, "No face"),
    ],
)
def test_hints_say_what_is_wrong_with_the_picture(size, turn, light, words):
    face = draw_face(Mouth(), Looks.of(0), Pose(0, 0, 1, 0, turn), (size, size))
    image = (face * light).astype(np.uint8) if light > 0 else np.full_like(face, 128)
    pictures = list(pictures_of([image] * 2, 25))
    hint = hint_for(next(track_mouths(pictures)), pictures[-1])
    assert words in hint and bool(words) == bool(hint)
