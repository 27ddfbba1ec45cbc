"""A crude formant synthesiser, for the demo and the tests. Scores on it say nothing of accuracy on people."""

import wave
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from visemic.data.arrays import Floats
from visemic.data.files.disk import atomic, write_text
from visemic.data.label_files import render_labels
from visemic.data.labels import Labels
from visemic.data.language.inventory import SILENCE_NAME
from visemic.data.language.lexicon import Lexicon
from visemic.data.segments import Viseme, Word
from visemic.stages.sound import RATE_HZ

WORDS = (  # noqa: SIM905
    "zoo right deck transit banana thief show mouth fish choice both voice chair father joke five shoe "
    "thumb roof page go leaf teeth match cook yes we are use up bird sing house law beige this moon"
).split()

_STEP = RATE_HZ // 200
_VOWELS = {
    **{"AA": (720, 1100, 2450), "AE": (670, 1720, 2400), "AH": (620, 1220, 2450), "AO": (560, 850, 2450)},
    **{"EH": (540, 1820, 2500), "ER": (480, 1350, 1680), "IH": (400, 1980, 2550), "IY": (280, 2280, 2950)},
    **{"UH": (450, 1050, 2280), "UW": (310, 900, 2250), "EY": (440, 2050, 2600), "OW": (470, 880, 2350)},
    **{"AY": (700, 1350, 2500), "AW": (700, 1150, 2400), "OY": (520, 950, 2400)},
    **{"W": (300, 640, 2200), "Y": (260, 2150, 3000), "R": (330, 1080, 1450), "L": (340, 1050, 2850)},
}
_NASALS = {"M": (260, 950, 2150), "N": (260, 1550, 2650), "NG": (260, 2050, 2450)}
_NOISES = {
    "P B": ((280, 850, 2150), 900, 0.06),
    "T D": ((280, 1700, 2650), 4200, 0.15),
    "K G": ((280, 1950, 2350), 2100, 0.15),
    "F V": ((320, 1050, 2150), 6500, 0.03),
    "TH DH": ((320, 1400, 2600), 5200, 0.02),
    "S Z": ((300, 1500, 2600), 6200, 0.3),
    "SH ZH": ((300, 1850, 2700), 3000, 0.35),
    "CH JH": ((300, 1850, 2700), 3200, 0.35),
    "HH": ((500, 1500, 2500), 1500, 0.05),
}
"""A voiceless and a voiced phoneme: their formants, and the centre in Hz and the level of their noise."""
_CLOSED = ("P B", "T D", "K G", "CH JH")


def _targets(phoneme: str, rng: np.random.Generator) -> Floats:
    """For each 5 ms: three formants, the noise's centre, and the levels of the voice and the noise."""
    steps = int(rng.integers(18, 32) if phoneme[0] in "AEIOU" else rng.integers(13, 22))
    if formants := (_VOWELS | _NASALS).get(phoneme):
        return np.tile([*formants, 3000, 0.25 if phoneme in _NASALS else 1.0, 0.0], (steps, 1))
    pair = next(pair for pair in _NOISES if phoneme in pair.split())
    formants, centre, level = _NOISES[pair]
    targets = np.tile([*formants, centre, 0.06 * pair.split().index(phoneme), level], (steps, 1))
    targets[: steps * 3 // 5 if pair in _CLOSED else 0, -1] = 0
    return targets


def say(words: Sequence[str], seed: int = 0, *, talker: int = 0) -> tuple[Floats, Labels]:
    """Samples at RATE_HZ, and their true labels. `talker` sets the pitch and the size of the vocal tract."""
    rng, lexicon = np.random.default_rng([seed, talker]), Lexicon()
    parts: list[Floats] = []
    visemes: list[Viseme] = []
    timed = []

    def add(phoneme: str, targets: Floats) -> None:
        start, id = visemes[-1].end if visemes else 0.0, lexicon.inventory.id_of(phoneme)
        visemes.append(Viseme(start, round(start + len(targets) / 200, 3), id, lexicon.inventory.names[id]))
        parts.append(targets)

    def pause() -> None:
        add(SILENCE_NAME, np.tile([500.0, 1500, 2500, 3000, 0, 0], (int(rng.integers(30, 60)), 1)))

    pause()
    for place, word in enumerate(words, start=1):
        start = visemes[-1].end
        for phoneme in lexicon.pronunciations(word)[0]:
            add(phoneme, _targets(phoneme, rng))
        timed.append(Word(start, visemes[-1].end, word))
        if place == len(words) or rng.random() < 0.3:
            pause()
    sound = _render(np.concatenate(parts), np.random.default_rng(talker).random(), rng)
    return sound, Labels(Path("synthetic"), tuple(words), tuple(visemes), tuple(timed))


def _render(targets: Floats, smallness: float, rng: np.random.Generator) -> Floats:
    """Pulses and noise, each through its own moving filter."""
    wobble = ndimage.gaussian_filter1d(rng.normal(0, 0.3, (len(targets), 4)), 6, axis=0)
    resonances = ndimage.gaussian_filter1d(targets[:, :4], 3, axis=0) * (0.95 + 0.2 * smallness + wobble)
    voice, noise = ndimage.gaussian_filter1d(targets[:, 4:], 0.8, axis=0).T
    samples = len(targets) * _STEP
    pitch = (95 + 100 * smallness) * np.linspace(1.1, 0.9, samples)
    pulses = np.diff(np.floor(np.cumsum(pitch / RATE_HZ)), prepend=0)
    window = {"nperseg": 4 * _STEP, "noverlap": 3 * _STEP}
    hz, _, (buzz, hiss) = signal.stft([pulses, rng.normal(0, 1, samples)], RATE_HZ, **window)
    hz, tract = hz[:, None], np.ones((len(hz), len(targets)), complex)
    for formant in (*resonances[:, :3].T, 3500.0, 4500.0):
        tract *= formant**2 / (formant**2 - hz**2 + 1j * hz * (70 + 0.03 * formant))
    band = np.exp(-2 * np.log((hz + 1) / resonances[:, 3]) ** 2 / 0.6)
    spectra = buzz[:, :-1] * np.abs(tract) * voice / np.hypot(1, hz / 1500) + hiss[:, :-1] * band * noise
    sound = signal.istft(np.pad(spectra, ((0, 0), (0, 1))), RATE_HZ, **window)[1]
    return (0.4 * sound + rng.normal(0, 3e-4, samples)).clip(-1, 1).astype(np.float32)


def write_wav(path: Path, samples: Floats, rate_hz: int = RATE_HZ) -> None:
    """Write mono samples as 16-bit PCM."""
    with atomic(path) as draft, wave.open(str(draft), "wb") as file:
        file.setparams((1, 2, rate_hz, 0, "NONE", ""))
        file.writeframes(np.round(samples * 32767).astype("<i2").tobytes())


def speak_corpus(folder: Path, seed: int = 0, *, talkers: int = 12, clips: int = 14) -> Path:
    """Write `clips` four-word sentences for each talker, with true TextGrids."""
    rng = np.random.default_rng(seed)
    for talker in range(talkers):
        for number in range(clips):
            sound, labels = say(rng.choice(WORDS, 4).tolist(), int(rng.integers(2**31)), talker=talker)
            path = folder / f"talker{talker + 1}" / f"synthetic{number:03}.wav"
            write_wav(path, sound)
            write_text(path.with_suffix(".TextGrid"), render_labels(labels, len(sound) / RATE_HZ))
    return folder
