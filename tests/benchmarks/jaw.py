"""How well `jawOpen`, made from the sound alone, follows the filmed mouth's opening.

    python tests/benchmarks/jaw.py TALKS TRAIN.txt TEST.txt [--model speech.npz] [--peers node_modules]

The opening is the gap between the lips' inner edges, by the face mesh on every frame. A system's score is
its Pearson correlation with that in each clip, averaged over the test clips. Ours runs as it is shipped.
Every rival gets the delay, the smoothing and the form that score best on the training clips.

The peers need Chromium and its driver, and `npm install wawa-lipsync @met4citizen/headaudio`.
"""

import argparse
import base64
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls
from selenium import webdriver

import visemic
from visemic.data.arrays import Floats
from visemic.data.corpus import Corpus
from visemic.data.files.disk import content_hash
from visemic.data.rigs import load_rig
from visemic.data.scoring import ratio_interval
from visemic.runtime.cache import Cache, digest
from visemic.runtime.recording import Recording
from visemic.stages.measures import MEASURES
from visemic.stages.sound import read_sound
from visemic.tools.features import Stage

FPS, RATE_HZ = 60, 48_000
PEERS = {"wawa-lipsync": "wawa-lipsync", "HeadAudio": "@met4citizen/headaudio"}
DELAYS_SECONDS = np.arange(0, 0.33, 0.02)
SMOOTHINGS_SECONDS = (0.005, 0.02, 0.04, 0.06, 0.09)
ARKIT = load_rig("arkit")
JAW = ARKIT.shapes.index("jawOpen")
DRIVER = Path(__file__).with_name("jaw_peers.js")

Forms = dict[str, list[Floats]]
"""The ways to make a rival's curve, each with a curve at FPS for every clip."""


class Filmed(NamedTuple):
    path: Path
    times: Floats
    opening: Floats
    training: bool


def filmed_clips(folder: Path, clips: Path, training: bool) -> Iterator[Filmed]:
    for clip in Corpus.open(folder, clips=clips).clips:
        frames = Stage("measures").read(Recording(clip.path), Cache.open())
        opening = frames.values[frames.found, MEASURES.index("lip_opening")]
        yield Filmed(clip.path, frames.times[frames.found], opening, training)


def correlation(curve: Floats, clip: Filmed) -> float:
    """A curve that never moves scores 0."""
    return float(np.corrcoef(curve, clip.opening)[0, 1]) if np.ptp(curve) > 1e-9 else 0.0


def samples_of(path: Path) -> Floats:
    return np.concatenate(list(read_sound(path, [], RATE_HZ)))


def ours(clips: list[Filmed], model: Path | None) -> dict[str, list[float]]:
    scores: dict[str, list[float]] = {"visemic": [], "visemic, without intensity": []}
    for clip in clips:
        track = visemic.decode(clip.path, medium="audio", model=model)
        plain = replace(track, visemes=tuple(replace(viseme, intensity=None) for viseme in track))
        for row, shown in zip(scores.values(), (track, plain), strict=True):
            row.append(correlation(ARKIT.curves(shown, clip.times)[:, JAW], clip))
    return scores


def loudness_forms(clips: list[Filmed]) -> Forms:
    forms: Forms = {}
    for clip in clips:
        samples, step = samples_of(clip.path), RATE_HZ // FPS
        for band, sound in {"plain": samples, "pre-emphasised": np.diff(samples, prepend=0)}.items():
            power = np.square(sound[: len(sound) // step * step]).reshape(-1, step).mean(axis=1)
            forms.setdefault(f"{band} RMS", []).append(np.sqrt(power))
            forms.setdefault(f"{band} decibels", []).append(np.log10(power + 1e-3 * power.max()))
    return forms


def peer_forms(weights: list[Floats], clips: list[Filmed]) -> Forms:
    """A peer gives visemes. They open the jaw by our table, or by one fitted on the training clips."""
    forms = {"our table": [rows @ ARKIT.weights[:, JAW] for rows in weights]}
    training = [(rows, clip) for rows, clip in zip(weights, clips, strict=True) if clip.training]
    wanted = np.concatenate(
        [(clip.opening - clip.opening.mean()) / clip.opening.std() for _, clip in training]
    )
    for delay in DELAYS_SECONDS[::2]:
        given = [
            np.array([shifted(column, clip, delay, 0.04) for column in rows.T[1:]]) for rows, clip in training
        ]
        table, _ = nnls(np.hstack([rows - rows.mean(axis=1, keepdims=True) for rows in given]).T, wanted)
        forms[f"a table fitted at {delay:.2f} s"] = [rows[:, 1:] @ table for rows in weights]
    return forms


def shifted(curve: Floats, clip: Filmed, delay: float, smoothing: float) -> Floats:
    return np.interp(
        clip.times + delay, np.arange(len(curve)) / FPS, gaussian_filter1d(curve, smoothing * FPS)
    )


def at_its_best(forms: Forms, clips: list[Filmed]) -> tuple[str, list[float]]:
    """Choose a rival's settings on the training clips, and score it with them on the test clips."""

    def scores(form: str, delay: float, smoothing: float, *, training: bool) -> list[float]:
        pairs = [
            (curve, clip) for curve, clip in zip(forms[form], clips, strict=True) if clip.training == training
        ]
        return [correlation(shifted(curve, clip, delay, smoothing), clip) for curve, clip in pairs]

    choices = product(forms, DELAYS_SECONDS, SMOOTHINGS_SECONDS)
    best = max(choices, key=lambda choice: np.mean(scores(*choice, training=True)))
    return "{}, {:.2f} s earlier, smoothed over {} s".format(*best), scores(*best, training=False)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def browser_on(folder: Path) -> Iterator[webdriver.Chrome]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = ["headless", "disable-gpu", "disable-quic", "disable-background-networking"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server,
        webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser,
    ):
        Thread(target=server.serve_forever, daemon=True).start()
        browser.get(f"http://127.0.0.1:{server.server_port}/")
        yield browser
        server.shutdown()


def peer_weights(browser: webdriver.Chrome, peer: str, version: str, path: Path) -> Floats:
    """Give the (frames, 15) viseme weights that a peer shows."""

    def run() -> str:
        url = f"data:application/octet-stream;base64,{base64.b64encode(samples_of(path).data).decode()}"
        browser.refresh()
        rows = browser.execute_async_script(
            DRIVER.read_text(), peer, url, RATE_HZ, FPS, load_rig("oculus").shapes
        )
        if isinstance(rows, str):
            raise RuntimeError(f"{peer}: {rows}")
        return json.dumps(rows)

    key = digest(peer, version, DRIVER.read_text(), content_hash(path))
    return np.array(json.loads(Cache.open().remember("peers", key, run)), float)


def with_interval(scores: Floats) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(np.mean(scores), *ratio_interval(scores, np.ones(len(scores))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("talks", "train", "test", "--model", "--peers"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    tested = list(filmed_clips(given.talks, given.test, training=False))
    clips = [*filmed_clips(given.talks, given.train, training=True), *tested]
    rivals = {"Loudness": loudness_forms(clips)}
    for peer, package in PEERS.items() if given.peers else ():
        version = json.loads((given.peers / package / "package.json").read_text())["version"]
        with browser_on(given.peers) as browser:
            weights = [peer_weights(browser, peer, version, clip.path) for clip in clips]
        rivals[f"{peer} {version}"] = peer_forms(weights, clips)
    scores = ours(tested, given.model)
    for name, forms in rivals.items():
        settings, row = at_its_best(forms, clips)
        scores[f"{name}: {settings}"] = row
    print(f"| On {len(tested)} clips | Correlation (95% interval) | Our lead |\n|---|---|---|")
    for name, row in scores.items():
        lead = "" if name == "visemic" else with_interval(np.subtract(scores["visemic"], row))
        print(f"| {name} | {with_interval(np.array(row))} | {lead} |")


if __name__ == "__main__":
    main()
