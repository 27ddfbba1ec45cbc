"""Timing the peers: MediaPipe's own face mesh, hmmlearn and pocketsphinx."""

import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

import visemic
from benchmarks.clocks import seconds_of
from visemic.data.arrays import Floats
from visemic.data.errors import VisemicError
from visemic.models.hmm import DiscreteHmms, Prior, Samples, baum_welch, forward_scores, normalised
from visemic.stages.quantise import SYMBOLS
from visemic.stages.sound import RATE_HZ

_SAMPLES, _ITERATIONS = 2000, 5


@cache
def mesh_program() -> list[str]:
    """The command that runs `mesh_peer.py`, once uv has made its environment."""
    script = str(Path(__file__).with_name("mesh_peer.py"))
    uv = shutil.which("uv") or Path(__file__).parents[2] / ".tools" / "bin" / "uv"
    for arguments in (["sync"], ["python", "find"]):
        run = subprocess.run([uv, *arguments, "--script", script], capture_output=True, text=True)
        if run.returncode:
            raise VisemicError(f"the face mesh could not be installed: {run.stderr.strip()}")
    return [run.stdout.strip(), script]


def hmm_ratios() -> Iterator[tuple[str, float]]:
    """One model on segments as long as visemes, against the faster of hmmlearn's two implementations."""
    from hmmlearn.hmm import CategoricalHMM

    rng = np.random.default_rng(0)
    lengths = rng.integers(2, 10, _SAMPLES)
    symbols, ends = rng.integers(SYMBOLS, size=lengths.sum(), dtype=np.uint8), np.cumsum(lengths)
    samples = Samples(
        ends - lengths, ends, np.zeros(_SAMPLES, int), np.tile(np.arange(3, dtype=np.int32), (_SAMPLES, 1))
    )
    start = DiscreteHmms(
        normalised(np.triu(np.ones((1, 3, 3)))), rng.dirichlet(np.ones(SYMBOLS), 3), np.ones(3)
    )
    ours: dict[str, Callable[[], object]] = {
        "Baum-Welch": partial(
            baum_welch,
            start,
            symbols,
            samples,
            np.ones(_SAMPLES),
            Prior(np.zeros(1), np.zeros(1)),
            _ITERATIONS,
        ),
        "segment scoring": partial(forward_scores, start, symbols, samples),
    }

    def theirs(implementation: str, method: str) -> float:
        hmm = CategoricalHMM(
            3,
            n_features=SYMBOLS,
            n_iter=_ITERATIONS,
            tol=-np.inf,
            init_params="",
            params="te",
            implementation=implementation,
        )
        hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = np.eye(3)[0], start.transitions[0], start.emissions
        return seconds_of(partial(getattr(hmm, method), symbols[:, None].astype(int), lengths))

    for (name, work), method in zip(ours.items(), ("fit", "score"), strict=True):
        peer = min(theirs(implementation, method) for implementation in ("log", "scaling") * 2)
        yield f"{name} × hmmlearn", peer / min(seconds_of(work) for _ in range(4))


def sound_seconds(sounds: Sequence[Floats]) -> tuple[float, float]:
    """Ours and that of pocketsphinx's word model, from samples in memory."""
    from benchmarks.speech_peer import word_recogniser

    readers = partial(visemic.decode, sample_rate=RATE_HZ), word_recogniser()
    for read in readers:
        read(sounds[0])
    ours, theirs = np.sum(
        [[seconds_of(partial(read, sound)) for read in readers] for sound in sounds], axis=0
    )
    return ours, theirs
