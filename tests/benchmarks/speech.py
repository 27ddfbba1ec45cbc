"""The bundled speech model's figures on altered, foreign, long, live and speechless sound.

python tests/benchmarks/speech.py DATA [MUSIC]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from alterations import ALTERATIONS
from clocks import command

import visemic
from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import bundled_inventory
from visemic.data.language.lexicon import cmudict
from visemic.data.language.pronounce import by_analogy
from visemic.data.scoring import count_errors, pooled, spoken
from visemic.data.segments import Viseme
from visemic.decoding.decoder import Decoder
from visemic.decoding.script import Script
from visemic.decoding.sentences import Sentences
from visemic.decoding.worded import Pronouncer
from visemic.labelling.evaluation import closures_met
from visemic.recipes.speech.measures import hear_corpus
from visemic.recipes.speech.training import TRAINING_NOISES
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.synthetic.voice import write_wav

RATE = 16_000
COMMANDS = ["yes", "no", "up", "down", "left", "right", "stop", "go", "open", "close"]


def accuracy(references, tracks):
    pairs = zip(references, tracks, strict=True)
    errors = pooled(count_errors(*(spoken(v.id for v in side) for side in pair)) for pair in pairs)
    return f"{errors.accuracy:.1%}"


def decode(samples, **options):
    return visemic.decode(samples, sample_rate=RATE, **options)


def cost(folder, *arguments):
    return "{:.1f} s, {:.0f} MB".format(*command(folder / "cache", *arguments))


def joined_and_live(heard):
    references, waits = [clip.reference.visemes for clip in heard], []

    def live(samples):
        def microphone():
            for first in range(0, len(samples), RATE // 50):
                now[0] = first / RATE + 0.02
                yield samples[first : first + RATE // 50]

        now = [0.0]
        for viseme in visemic.stream(microphone(), sample_rate=RATE):
            waits.append(now[0] - viseme.start)
            yield viseme

    whole = decode(np.concatenate([clip.samples for clip in heard]), free=True)
    print("apart", accuracy(references, [decode(clip.samples, free=True) for clip in heard]))
    print("joined", accuracy([[viseme for reference in references for viseme in reference]], [whole]))
    print(
        "live",
        accuracy(references, [list(live(clip.samples)) for clip in heard]),
        f"within {max(waits):.2f} s",
    )


def grammars(heard, lexicon):
    model, kept, rejected, closed = load_model(BUNDLED["audio"]), [], [], []
    frames = [list(model.observe(Recording(Path(), [clip.samples], RATE), Cache())) for clip in heard]
    order = np.random.default_rng(0).permutation(len(heard))
    for first in range(0, len(order), 10):
        phrases = [heard[place].reference.words for place in np.roll(order, -first)[:10]]
        decoder = Decoder(model, Sentences(model, Grammar.of_phrases(phrases), Pronouncer(model, lexicon)))
        for place in np.roll(order, -first)[:30]:
            track = decoder.read(frames[place], Recording(Path()))
            listed = heard[place].reference.words in phrases
            (kept if listed else rejected).append(track.rejected != listed)
    print(f"ten-phrase lists: {np.mean(kept):.1%} kept, {np.mean(rejected):.1%} of others rejected")
    for clip, blocks in zip(heard, frames, strict=True):
        decoder = Decoder(model, Script(model, clip.reference.tokens, lexicon))
        closed += closures_met(clip.reference.visemes, decoder.read(blocks, Recording(Path())).visemes)
    print(f"with the transcript, lips closed in time: {sum(closed)} of {len(closed)}")


def altered(heard):
    for name, alter in ALTERATIONS.items():
        sounds = [alter(clip.samples).astype(np.float32) for clip in heard]
        figures = [
            accuracy([clip.reference.visemes for clip in heard], [decode(s, free=free) for s in sounds])
            for free in (False, True)
        ]
        print("{}: {}, and {} free".format(name, *figures))


def foreign(data):
    """Arabic words are no English commands, and should be read as free visemes."""
    corpus = Corpus.open(data / "arabic-commands", clips=data / "splits" / "arabic-test.txt")
    heard = hear_corpus(replace(corpus, clips=corpus.clips[::6]), Cache.open())
    accepted = sum(not decode(clip.samples, grammar=COMMANDS).rejected for clip in heard)
    names = [
        [
            Viseme(0, 0, corpus.lexicon.inventory.nearest_in(bundled_inventory())[v.id], "")
            for v in clip.reference.visemes
        ]
        for clip in heard
    ]
    figures = [accuracy(names, [decode(clip.samples, free=free) for clip in heard]) for free in (False, True)]
    print(
        "Arabic words: {} of {} taken for an English command; {}, and {} free".format(
            accepted, len(heard), *figures
        )
    )


def long_files(heard, folder):
    for minutes in (3, 30):
        path = folder / f"{minutes}.wav"
        write_wav(
            path, np.resize(np.concatenate([clip.samples for clip in heard]), 60 * RATE * minutes).clip(-1, 1)
        )
        for options in ([], ["--free"]):
            print(
                minutes,
                "minutes",
                *options,
                cost(folder, "decode", path, "-o", path.with_suffix(".json"), "--no-cache", *options),
            )


def silence(name, tracks):
    quiet = sum(viseme.end - viseme.start for track in tracks for viseme in track if not viseme.id)
    print(f"{name}: {quiet / sum(track.duration for track in tracks):.1%} silence")


def room_noise(heard):
    """What lies 0.2 s or more before each sentence, alone."""
    ends = (round((clip.reference.timed_words[0].start - 0.2) * RATE) for clip in heard)
    return [decode(clip.samples[:end]) for clip, end in zip(heard, ends, strict=True) if end > RATE // 4]


def guesses():
    words, ids = [word for word in cmudict() if word.isalpha()], bundled_inventory().ids_of
    sample = np.random.default_rng(0).choice(words, 500).tolist()
    errors = pooled(count_errors(spoken(ids(cmudict()[w][0])), spoken(ids(by_analogy(w)))) for w in sample)
    print(f"guessed pronunciations: {errors.accuracy:.1%}")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    corpus = Corpus.open(data / "grid", clips=data / "splits" / "grid-other-talkers.txt")
    clips = hear_corpus(corpus, Cache.open())
    readers = Corpus.open(data / "voices", clips=data / "splits" / "voices-test-libri.txt")
    read = hear_corpus(readers, Cache.open())
    print(
        "GRID", accuracy([clip.reference.visemes for clip in clips], [decode(clip.samples) for clip in clips])
    )
    altered(read)
    foreign(data)
    joined_and_live(read[::6])
    grammars(clips, corpus.lexicon)
    silence("room noise", room_noise(clips))
    noises = [
        path for kind in (data / "noise").glob("*/") for path in sorted(kind.iterdir())[TRAINING_NOISES:]
    ]
    silence("noises", [visemic.decode(path) for path in noises])
    for music in sys.argv[2:]:
        silence("music", [visemic.decode(music)])
    guesses()
    with tempfile.TemporaryDirectory() as scratch:
        long_files(read, Path(scratch))
