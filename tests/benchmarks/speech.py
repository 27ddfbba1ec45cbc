"""The bundled speech model's figures on long, live and speechless sound.

python tests/benchmarks/speech.py ../shared/data [MUSIC_FOLDER]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from clocks import command

import visemic
from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.language.grammar import Grammar
from visemic.data.language.inventory import bundled_inventory
from visemic.data.language.lexicon import cmudict
from visemic.data.language.pronounce import by_analogy
from visemic.data.scoring import count_errors, pooled, spoken
from visemic.decoding.decoder import Decoder
from visemic.labelling.evaluation import closures_met
from visemic.recipes.speech.measures import hear_corpus
from visemic.recognisers.store import load_model
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.synthetic.voice import write_wav

RATE = 16_000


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

    whole = decode(np.concatenate([clip.samples for clip in heard]))
    print("apart", accuracy(references, [decode(clip.samples) for clip in heard]))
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
        decoder = Decoder(model, Grammar.of_phrases(phrases), lexicon)
        for place in np.roll(order, -first)[:30]:
            track = decoder.read(frames[place], Recording(Path()))
            listed = heard[place].reference.words in phrases
            (kept if listed else rejected).append(track.rejected != listed)
    print(f"ten-phrase lists: {np.mean(kept):.1%} kept, {np.mean(rejected):.1%} of others rejected")
    for clip, blocks in zip(heard, frames, strict=True):
        decoder = Decoder(model, Grammar.of_phrases([clip.reference.words]), lexicon, forced=True)
        closed += closures_met(clip.reference.visemes, decoder.read(blocks, Recording(Path())).visemes)
    print(f"with the transcript, lips closed in time: {sum(closed)} of {len(closed)}")


def long_files(heard, folder, lexicon_path):
    for minutes in (3, 30, 10):
        takes = [heard[place % len(heard)] for place in range(20 * minutes)]
        path = folder / str(minutes) / "long.wav"
        write_wav(path, np.concatenate([cut.samples for cut in takes]).clip(-1, 1))
        print(
            minutes, "minutes:", cost(folder, "decode", path, "-o", path.with_suffix(".json"), "--no-cache")
        )
    (transcript := path.with_suffix(".txt")).write_text("\n".join(" ".join(t.reference.words) for t in takes))
    started = time.perf_counter()
    track = visemic.decode(path, transcript=transcript, lexicon=lexicon_path, cache=False)
    offsets = np.cumsum([0, *(len(cut.samples) / RATE for cut in takes)])
    truth = [
        offset + w.start for offset, t in zip(offsets, takes, strict=False) for w in t.reference.timed_words
    ]
    errors = np.abs(np.array([word.start for word in track.words]) - truth)
    print(f"with its transcript: {time.perf_counter() - started:.1f} s")
    print(
        f"{np.mean(errors <= 0.1):.1%} of words start within 100 ms, median {1000 * np.median(errors):.0f} ms"
    )
    print(
        "training on it:",
        cost(folder, "train", path.parent, "-o", folder / "long.npz", "--recipe", "paper", "-j", 1),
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
    joined_and_live(clips)
    grammars(clips, corpus.lexicon)
    silence("room noise", room_noise(clips))
    for music in sys.argv[2:]:
        silence(music, [outcome.track for outcome in visemic.decode_all(music, jobs=1)])
    guesses()
    with tempfile.TemporaryDirectory() as scratch:
        long_files(clips, Path(scratch), data / "grid" / "lexicon.dict")
