"""Synthetic speech and music, to widen what the bundled English model hears.

Needs `flite`, `fluidsynth` and `fluid-soundfont-gm` from Debian, and `piper-tts` and `huggingface_hub`
from PyPI. Nothing else in visemic does. A rerun keeps the files that are already there.
"""

from __future__ import annotations

import json
import struct
import subprocess
import wave
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from visemic.data.arrays import Floats
from visemic.data.files.disk import atomic, write_text
from visemic.data.language.lexicon import cmudict

SOUNDFONT = "/usr/share/sounds/sf2/FluidR3_GM.sf2"
TUNES = 60


class Voice(NamedTuple):
    """One synthetic speaker."""

    name: str
    sentences: int
    scales: tuple[float, float]
    """Each sentence's pitch and formants are scaled by a factor in this range, to make a new speaker."""
    piper: str | None = None
    """Its place in rhasspy/piper-voices. The others are Flite's."""


VOICES = (
    Voice("awb", 240, (0.92, 1.18)),
    Voice("rms", 240, (0.94, 1.2)),
    Voice("slt", 160, (0.8, 1.06)),
    Voice("kal16", 160, (0.94, 1.2)),
    Voice("john", 300, (0.92, 1.2), "en/en_US/john/medium/en_US-john-medium.onnx"),
    Voice("ljspeech", 260, (0.78, 1.05), "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    Voice("cori", 50, (0.78, 1.05), "en/en_GB/cori/high/en_GB-cori-high.onnx"),
)


@cache
def _language() -> tuple[Callable[[list[str]], float], list[str], Floats]:
    """pocketsphinx's trigram model, its words, and the log-probability of each alone."""
    from pocketsphinx import Config, LogMath, NGramModel, get_model_path

    logs = LogMath()
    model = NGramModel(Config(), logs, get_model_path("en-us/en-us.lm.bin"))

    def log_probability(newest_first: list[str]) -> float:
        return float(logs.log_to_ln(model.prob(newest_first)))

    words = [word for word in cmudict() if word.isalpha() and log_probability([word]) > -14]
    return log_probability, words, np.array([log_probability([word]) for word in words])


def sentence(rng: np.random.Generator) -> str:
    """Words that follow each other plausibly, with rare ones favoured so that every sound is heard."""
    log_probability, words, alone = _language()
    proposal, said = np.exp(0.8 * alone), ["<s>"]
    for drawn in rng.choice(len(words), (rng.integers(4, 16), 60), p=proposal / proposal.sum()):
        gains = np.array([log_probability([words[word], *said[:-3:-1]]) for word in drawn]) - alone[drawn]
        said.append(words[drawn[np.argmax(0.7 * gains + rng.gumbel(size=len(drawn)))]])
    marked = [word + "," * (rng.random() < 0.07) for word in said[1:-1]]
    return " ".join([*marked, said[-1]]) + rng.choice(list("...?!"))


@cache
def _piper(name: str) -> Any:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from piper import PiperConfig, PiperVoice

    fetch = partial(hf_hub_download, "rhasspy/piper-voices")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    config = PiperConfig.from_dict(json.loads(Path(fetch(f"{name}.json")).read_bytes()))
    return PiperVoice(onnxruntime.InferenceSession(fetch(name), options), config)


def speak(voice: Voice, text: str, path: Path, rng: np.random.Generator) -> None:
    """Say the text in this voice."""
    scale = rng.uniform(*voice.scales)
    stretch = scale * rng.uniform(0.85, 1.2)
    with atomic(path) as draft:
        if voice.piper:
            from piper import SynthesisConfig

            with wave.open(str(draft), "wb") as output:
                _piper(voice.piper).synthesize_wav(text, output, SynthesisConfig(length_scale=stretch))
        else:
            settings = ["-voice", voice.name, "--setf", f"duration_stretch={stretch}"]
            subprocess.run(["flite", *settings, "-t", text, "-o", draft], check=True)
        with wave.open(str(draft)) as file:
            rate, sound = file.getframerate(), file.readframes(file.getnframes())
        with wave.open(str(draft), "wb") as output:
            output.setparams((1, 2, round(rate * scale / 100) * 100, 0, "NONE", ""))
            output.writeframes(sound)


def _notes(rng: np.random.Generator) -> Iterator[tuple[int, list[int]]]:
    """(step, MIDI message) for one to four instruments in a key, and often drums."""
    key = (np.arange(2, 8)[:, None] * 12 + [0, 2, 4, 5, 7, 9, 11]).ravel() + rng.integers(12)
    for channel in [*range(rng.integers(1, 5)), *[9] * (rng.random() < 0.6)]:
        yield 0, [0xC0 + channel, 0 if channel == 9 else rng.integers(120)]
        step, place, pace, chord = 0, rng.integers(5, 30), *rng.choice([1, 1, 2, 3], 2)
        while step < 80:
            length = min(pace * rng.choice([1, 1, 2, 4]), 80 - step)
            place = np.clip(place + rng.integers(-3, 4), 0, 36)
            pitches = rng.integers(35, 60, 2) if channel == 9 else key[place : place + 2 * chord : 2]
            for pitch in pitches if rng.random() < 0.9 else ():
                yield step, [0x90 + channel, pitch, rng.integers(60, 120)]
                yield step + length, [0x80 + channel, pitch, 0]
            step += length


def play(path: Path, rng: np.random.Generator) -> None:
    """About ten seconds of random music on sampled instruments."""
    track, now = bytearray(), 0
    for step, message in sorted(_notes(rng), key=lambda note: note[0]):
        track += bytes([step - now, *message])
        now = step
    track += b"\x00\xff\x2f\x00"
    header = struct.pack(">4sIHHH4sI", b"MThd", 6, 0, 1, rng.integers(3, 6), b"MTrk", len(track))
    with atomic(path.with_suffix(".mid")) as draft:
        draft.write_bytes(header + track)
    settings = ["-niq", "-r", "16000", "-g", "0.5", "-T", "wav", "-o", "synth.dynamic-sample-loading=1"]
    with atomic(path) as draft:
        subprocess.run(
            ["fluidsynth", *settings, "-F", draft, SOUNDFONT, path.with_suffix(".mid")], check=True
        )


def synthesise(folder: Path) -> None:
    """Fill `folder`/speech with a corpus, one talker a voice, and `folder`/music with tunes."""
    for place, voice in enumerate(VOICES):
        for number in range(voice.sentences):
            path, rng = (
                folder / f"speech/{voice.name}/{number:04}.wav",
                np.random.default_rng([place, number]),
            )
            if not path.exists():
                write_text(path.with_suffix(".txt"), text := sentence(rng))
                speak(voice, text, path, rng)
    for number in range(TUNES):
        if not (path := folder / f"music/{number:03}.wav").exists():
            play(path, np.random.default_rng(number))
