"""Lips, sound and both on ordinary video, against the level of a second voice and of noise; and offsets.

python tests/benchmarks/both.py DATA OUT
"""

import json
import sys
from pathlib import Path

import numpy as np
from alterations import RATE, mixed

from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.frames import join
from visemic.decoding.both import heard_posteriors
from visemic.decoding.decoder import Decoder
from visemic.decoding.fusion import fused, seen_ratios
from visemic.decoding.synchrony import LEAST_EVIDENCE, synchrony_of
from visemic.decoding.vocabulary import Vocabulary
from visemic.experiments.lip_reading import read_freely, watch
from visemic.labelling.alignment import sound_of
from visemic.labelling.evaluation import ClipScore, Evaluation
from visemic.recipes.speech.training import TRAINING_NOISES
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers, one_thread

LEVELS = (10, 5, 0, -5)
QUIET = 20
"""Where the plot puts the sound as it is."""


class Clips:
    def __init__(self, watched, lips, speech):
        self.watched, self.speech, self.decoder = watched, speech, Decoder(speech, Vocabulary(speech))
        self.sounds = [sound_of(Recording(one.clip.path)) for one in watched]
        self.seen = [join(seen_ratios(lips, lips.read_mouths([one.mouths]))) for one in watched]

    def hear(self, samples):
        return join(self.speech.observe(Recording(Path(), [samples], RATE), Cache()))

    def synchrony(self, heard, seen):
        return synchrony_of(heard_posteriors(self.speech, heard), seen.values.mean(axis=2))

    def accuracies(self, sounds):
        """From the sound alone, and as `BothDecoder` reads one face."""
        heard = [self.hear(samples) for samples in sounds]
        both = [
            join(fused(self.speech, [frames], [seen], self.synchrony(frames, seen).offset))
            for frames, seen in zip(heard, self.seen, strict=True)
        ]
        return self.accuracy(heard), self.accuracy(both)

    def accuracy(self, clips):
        tracks = (self.decoder.read([frames], Recording(Path())) for frames in clips)
        scores = (
            ClipScore("", track, one.reference, False)
            for track, one in zip(tracks, self.watched, strict=True)
        )
        return Evaluation(self.speech.inventory.names, tuple(scores)).accuracy

    def others(self, rng):
        """For each clip, the sound of one by another talker."""
        talkers = np.array([one.clip.talker for one in self.watched])
        return [self.sounds[rng.choice(np.flatnonzero(talkers != talker))] for talker in talkers]

    def offsets(self, rng):
        found, true, swapped = [], [], []
        for samples, other, seen in zip(self.sounds, self.others(rng), self.seen, strict=True):
            own = self.synchrony(self.hear(samples), seen)
            true.append(own.evidence >= LEAST_EVIDENCE)
            swapped.append(
                self.synchrony(self.hear(np.resize(other, len(samples))), seen).evidence < LEAST_EVIDENCE
            )
            for late in rng.uniform(-0.4, 0.4, 3) if len(samples) >= 3 * RATE else ():
                shifted = np.pad(samples, (round(max(late, 0) * RATE), 0))[round(max(-late, 0) * RATE) :]
                error = self.synchrony(self.hear(shifted), seen).offset - late
                found.append(np.abs([error, error - own.offset]) <= 0.04)
        added, moved = np.mean(found, axis=0)
        return {
            "offset found": added,
            "less the clip's own": moved,
            "true kept": np.mean(true),
            "swapped dropped": np.mean(swapped),
        }


def plot(figures, path):
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), ("a second voice", "noise"), strict=True):
        sound, both = 100 * np.array([figures["quiet"], *figures[kind]]).T
        axes.plot([QUIET, *LEVELS], both, "o-", label="both")
        axes.plot([QUIET, *LEVELS], sound, "s-", label="sound")
        axes.axhline(100 * figures["lips"], color="grey", linestyle="--", label="lips")
        axes.set(title=f"Under {kind}", xlabel="Speech above it (dB)", ylim=(0, 100))
        axes.set_xticks([QUIET, *LEVELS], ["none", *map(str, LEVELS)])
        axes.invert_xaxis()
    figure.axes[0].set_ylabel("Viseme accuracy (%)")
    figure.axes[1].legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:])
    lips, rng = load_model(BUNDLED["video"]), np.random.default_rng(0)
    corpus = Corpus.open(data / "talks", clips=data / "splits" / "talks-test.txt")
    noises = [
        path
        for kind in sorted((data / "noise").glob("*/"))
        for path in sorted(kind.iterdir())[TRAINING_NOISES:]
    ]
    with one_thread():
        clips = Clips(watch(corpus, lips, Workers(1), Cache.open()), lips, load_model(BUNDLED["audio"]))
        backgrounds = {
            "a second voice": clips.others(rng),
            "noise": [sound_of(Recording(path)) for path in rng.choice(noises, len(clips.sounds))],
        }
        figures = {"lips": read_freely(lips, clips.watched).accuracy, "quiet": clips.accuracies(clips.sounds)}
        for kind, sounds in backgrounds.items():
            figures[kind] = [
                clips.accuracies(list(map(mixed, clips.sounds, sounds, [level] * len(sounds), strict=False)))
                for level in LEVELS
            ]
        figures |= clips.offsets(rng)
    print(json.dumps(figures, indent=1))
    out.mkdir(parents=True, exist_ok=True)
    plot(figures, out / "both.png")
