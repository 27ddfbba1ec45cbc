"""The figures of docs/footage.md: loose scripts, preparing, adapting, and accuracy against minutes.

python tests/benchmarks/footage.py DATA OUT script|talks|adapt|s1|prepare|memory...
"""

import sys
import time
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from clocks import command

import visemic
from visemic.bundled import ENCODER_WITHOUT_GRID
from visemic.data.corpus import Corpus
from visemic.labelling.alignment import sound_of
from visemic.recognisers.store import load_encoder
from visemic.runtime.cache import Cache
from visemic.runtime.recording import Recording
from visemic.runtime.workers import Workers
from visemic.stages.video import read_video
from visemic.synthetic.voice import write_wav
from visemic.training.lips.corpus import labelled_clips
from visemic.training.lips.realignment import with_offsets
from visemic.training.lips.recipes import LipRecipe
from visemic.training.lips.training import fit_lips

RATE, FPS, SIDE = 16_000, 25, 288
UNSPOKEN = (
    "purple monkeys were juggling seven frozen pineapples underneath the old railway bridge while my "
    "neighbour counted yellow umbrellas and wrote a long letter about geography"
)


def split(name):
    return Corpus.open(DATA / name.partition("-")[0], clips=DATA / "splits" / f"{name}.txt")


def accuracy(name, model):
    result = visemic.evaluate(split(name).root, clips=DATA / "splits" / f"{name}.txt", model=model)
    return f"{result.accuracy:.1%}"


def join_clips(clips, path, late=0.0):
    """One file of the clips in turn, each fitted into a square."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", FPS, {"preset": "veryfast", "crf": "18", "g": "50"})
        video.cctx.height = video.cctx.width = SIDE
        audio, written = output.add_stream("flac", RATE, layout="mono"), 0
        for clip in clips:
            pictures = list(read_video(clip.path, []))
            times = np.array([picture.time for picture in pictures])
            moments = np.arange(0.5, FPS * (times[-1] + pictures[-1].duration)) / FPS
            samples = np.pad(sound_of(Recording(clip.path)), (round(late * RATE), RATE))[
                : len(moments) * RATE // FPS
            ]
            sound = av.AudioFrame.from_ndarray(samples[None].clip(-1, 1), "fltp", "mono")
            sound.sample_rate, sound.pts, written = RATE, written, written + len(samples)
            output.mux(audio.encode(sound))
            for place in np.maximum(np.searchsorted(times, moments) - 1, 0):
                size = pictures[place].size
                image = pictures[place].upright(SIDE / max(size.real, size.imag))[:SIDE, :SIDE]
                image = np.pad(image, ((0, SIDE - image.shape[0]), (0, SIDE - image.shape[1]), (0, 0)))
                output.mux(video.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        output.mux([*video.encode(), *audio.encode()])


def script():
    """Twenty minutes of new readers. The script lacks 13 s, and has 25 words too many."""
    clips = split("voices-test-libri").clips * 2
    sounds = [sound_of(Recording(clip.path)) for clip in clips]
    count = np.searchsorted(np.cumsum([len(sound) for sound in sounds]), 1200 * RATE) + 1
    write_wav(OUT / "long.wav", np.concatenate(sounds[:count]).clip(-1, 1))
    lines = [" ".join(clip.labels().words) for clip in clips[:count]]
    tracks = [aligned(OUT / "long.wav", " ".join(lines))]
    words, starts = (
        [word.word for word in tracks[0].words],
        np.array([word.start for word in tracks[0].words]),
    )
    first, stop, extra = np.searchsorted(starts, [400, 413, 800])
    tracks.append(
        aligned(OUT / "long.wav", " ".join([*words[:first], *words[stop:extra], UNSPOKEN, *words[extra:]]))
    )
    found = {(word.word, round(word.start, 2)) for word in tracks[1].words}
    others = [*tracks[0].words[:first], *tracks[0].words[stop:]]
    near = [any((w.word, round(w.start + k / 100, 2)) in found for k in range(-10, 11)) for w in others]
    print(f"true script: {len(words)} of {len(' '.join(lines).split())} words aligned")
    print(f"loose script: {np.mean(near):.1%} of the other words start within 100 ms")
    for track in tracks:
        print([line for line in track.warnings if "dictionary" not in line])


def aligned(path, text):
    path.with_suffix(".txt").write_text(text)
    return visemic.decode(path, transcript=path.with_suffix(".txt"))


def adapt():
    """It starts from the last model of `talks`, which never saw GRID."""
    start, clips = OUT / "talks-train.npz", split("grid-s4-adapt").clips
    print("before", accuracy("grid-s4-adapt-test", start))
    for late in (0.0, 0.2):
        for clip in clips:
            join_clips([clip], OUT / f"s4-{late}" / f"{clip.path.stem}.mkv", late)
            (OUT / f"s4-{late}" / f"{clip.path.stem}.txt").write_text(" ".join(clip.labels().words))
    for late, transcripts in ((0.0, True), (0.2, True), (0.0, False)):
        model = visemic.adapt(
            OUT / f"s4-{late}", model=start, transcripts=transcripts, lexicon=DATA / "grid/lexicon.dict"
        )
        print(f"{late} s late, transcripts {transcripts}:", accuracy("grid-s4-adapt-test", model))


def joined_talks():
    clips, folder = split("talks-train").clips, OUT / "footage"
    for number, (first, stop) in enumerate(pairwise(np.linspace(0, len(clips), 5).astype(int))):
        if not (folder / f"{number}.mkv").exists():
            join_clips(clips[first:stop], folder / f"{number}.mkv")
    return folder


def prepare():
    footage, started = joined_talks(), time.perf_counter()
    prepared = visemic.prepare(footage, OUT / "corpus", jobs=2, cache=False)
    seconds = prepared.kept_seconds + sum(prepared.dropped_seconds.values())
    print(prepared.summary(), f"{seconds / (time.perf_counter() - started):.1f} times real time", sep="\n")
    print("prepared", accuracy("talks-test", visemic.train(OUT / "corpus")))
    print(
        "with transcripts",
        accuracy("talks-test", visemic.train(DATA / "talks", clips=DATA / "splits/talks-train.txt")),
    )


def memory():
    clips = split("grid-s1-train").clips
    for files in (1, 10):
        footage, corpus = OUT / f"footage-{files}", OUT / f"corpus-{files}"
        for number in range(files):
            join_clips(clips[20 * number : 20 * number + 20], footage / f"{number}.mkv")
        for arguments in (("prepare", footage, "-o", corpus), ("train", corpus, "-o", corpus / "model.npz")):
            print(
                files,
                "minutes,",
                arguments[0],
                "{:.0f} s, {:.0f} MB".format(*command(OUT / "cache", *arguments, "-j", 1)),
            )


def curve(name, test, shares):
    corpus, workers, encoder = split(name), Workers(None), load_encoder(ENCODER_WITHOUT_GRID)
    with labelled_clips(corpus, workers, Cache.open(), detector=encoder.detector) as clips:
        clips = with_offsets([clip for clip in clips if clip.labels.visemes], encoder, workers)
        for share in shares:
            some = clips[:: round(1 / share)]
            model = fit_lips(some, corpus.lexicon.inventory, LipRecipe(), workers, 0, encoder)
            model.save(OUT / f"{name}.npz")
            print(
                f"{sum(clip.duration for clip in some) / 60:.1f} minutes:", accuracy(test, model), flush=True
            )


def s1():
    curve("grid-s1-train", "grid-s1-test", (1 / 35, 1 / 12, 1 / 4, 1))


def talks():
    curve("talks-train", "talks-test", (1 / 8, 1 / 3, 1))


if __name__ == "__main__":
    DATA, OUT = map(Path, sys.argv[1:3])
    OUT.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[3:]:
        {each.__name__: each for each in (script, adapt, prepare, memory, s1, talks)}[part]()
