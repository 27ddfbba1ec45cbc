"""The benchmarks: each job beside its peer, in one run."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

import visemic
from benchmarks import peers
from benchmarks.clocks import (
    command,
    enlarged,
    frames_of,
    one_core,
    repeat_video,
    with_head_motion,
)
from visemic.bundled import BUNDLED
from visemic.data.arrays import Floats
from visemic.data.corpus import Clip, Corpus
from visemic.data.errors import InputError, UsageError
from visemic.data.files.disk import write_text
from visemic.data.files.protection import Outputs
from visemic.data.scoring import count_errors, pooled, spoken
from visemic.data.segments import Gap, Viseme
from visemic.experiments.tables import Table, render_tables
from visemic.labelling.references import reference_of
from visemic.recognisers.lips import LipModel
from visemic.runtime.cache import Cache
from visemic.stages.media import open_media
from visemic.stages.sound import RATE_HZ, read_sound
from visemic.synthetic import draw_corpus, write_video
from visemic.synthetic.voice import say, write_wav

_CLIPS, _MOST_CLIPS = 100, 400
_SHORT_SECONDS, _LONG_TIMES = 180, 10
_LARGE = {"1080p": (1080, 5, 8), "4K": (2160, 2, 5)}
"""The height, how many clips are enlarged, and how many times they are repeated."""

Figures = Iterator[tuple[str, float]]

log = logging.getLogger("visemic")


@dataclass(frozen=True)
class Bench:
    corpus: Sequence[Clip]
    scratch: Path

    @property
    def clips(self) -> Sequence[Clip]:
        return self.corpus[:_CLIPS]

    def fresh(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def copies(self, clips: Sequence[Clip]) -> Path:
        folder = self.fresh()
        for number, clip in enumerate(clips):
            shutil.copy(clip.path, folder / f"{number}{clip.path.suffix}")
            if labels := clip.labels():
                write_text(folder / f"{number}.txt", " ".join(labels.words))
        if clips[0].lexicon_path.is_file():
            shutil.copy(clips[0].lexicon_path, folder)
        return folder

    @cached_property
    def references(self) -> list[list[int]]:
        found = [reference_of(Cache.open(), clip) for clip in self.clips]
        if not all(found):
            raise InputError(self.clips[found.index(None)].path, "has no labels, which this benchmark needs")
        return [spoken(viseme.id for viseme in file[0].visemes) for file in found if file]

    def accuracy(self, tracks: Iterable[Iterable[Viseme | Gap]]) -> float:
        strings = (spoken(getattr(viseme, "id", 0) for viseme in track) for track in tracks)
        return 100 * pooled(map(count_errors, self.references, strings, strict=False)).accuracy

    @cached_property
    def has_sound(self) -> bool:
        with open_media(self.clips[0].path) as container:
            return bool(container.streams.audio)

    @cached_property
    def sounds(self) -> list[Floats]:
        """Synthetic speech stands in for the sound of silent clips."""
        if self.has_sound:
            return [np.concatenate(list(read_sound(clip.path, []))) for clip in self.clips]
        return [say(["we", "are", "right"], seed)[0] for seed in range(len(self.clips))]


def video(bench: Bench) -> Figures:
    yield from _beside_the_mesh(bench, [clip.path for clip in bench.clips])


def large(bench: Bench) -> Figures:
    """Some of the clips are enlarged, joined and repeated, to make one file of each size."""
    for name, (height, clips, times) in _LARGE.items():
        folder = bench.fresh()
        frames = (
            frame for clip in bench.clips[:clips] for frame in enlarged(frames_of(clip.path)[0], height)
        )
        write_video(folder / "once.mp4", frames, frames_of(bench.clips[0].path)[1], preset="veryfast")
        repeat_video(folder / "once.mp4", times, folder / "long.mp4")
        yield from (
            (f"{name}: {row}", value) for row, value in _beside_the_mesh(bench, [folder / "long.mp4"])
        )


def _beside_the_mesh(bench: Bench, files: Sequence[Path]) -> Figures:
    """Whole processes on one core, with a cold cache. Decoding alone is the limit."""
    peer = peers.mesh_program()
    with one_core():
        ours = command(bench.fresh(), "decode", *files, "-o", bench.fresh()).seconds
        mesh, decoding = (
            command(bench.fresh(), job, *files, program=peer).seconds for job in ("mesh", "decode")
        )
    yield "seconds, ours", ours
    yield "seconds, decoding and the face mesh", mesh
    yield "seconds, decoding alone", decoding
    yield "× the speed of decoding and the face mesh", mesh / ours
    yield "× the time of decoding alone", ours / decoding


def tracking(bench: Bench) -> Figures:
    model = visemic.load_model(BUNDLED["video"])
    assert isinstance(model, LipModel)
    models = {"key frames": model, "mesh on every frame": replace(model, key_frame_seconds=0.0)}
    tracks: dict[str, list[visemic.Track]] = {}
    for seed, clip in enumerate(bench.clips):
        frames, fps = frames_of(clip.path)
        for kind, shown in (("", frames), (", added head motion", with_head_motion(frames, fps, seed))):
            for name, model in models.items():
                tracks.setdefault(name + kind, []).append(visemic.decode(shown, fps=fps, model=model))
    return ((f"accuracy %, {name}", bench.accuracy(found)) for name, found in tracks.items())


def hmms(_: Bench) -> Figures:
    with one_core():
        yield from peers.hmm_ratios()


def sound(bench: Bench) -> Figures:
    with one_core():
        ours, theirs = peers.sound_seconds(bench.sounds[:30])
    yield "× real time", sum(map(len, bench.sounds[:30])) / RATE_HZ / ours
    yield "× pocketsphinx's word model", theirs / ours


def cores(bench: Bench) -> Figures:
    """No clip is in the cache, because each run has a cache of its own."""
    folder, cache = bench.copies(bench.corpus), bench.fresh()
    with one_core():
        one = command(bench.fresh(), "decode", folder, "-o", bench.fresh(), "--jobs", 1).seconds
    two, warm = (command(cache, "decode", folder, "-o", bench.fresh(), "--jobs", 2).seconds for _ in range(2))
    yield f"two cores × one, {len(bench.corpus)} clips", one / two
    yield "warm cache × cold", two / warm


def start(bench: Bench) -> Figures:
    write_wav(wav := bench.fresh() / "clip.wav", bench.sounds[0])
    for name, arguments in {
        "--help": ["--help"],
        "one clip": ["decode", str(bench.clips[0].path)],
        "one WAV": ["decode", str(wav)],
    }.items():
        yield (
            f"seconds, {name}",
            float(np.median([command(bench.fresh(), *arguments).seconds for _ in range(5)])),
        )


def length(bench: Bench) -> Figures:
    folder, (frames, fps) = bench.fresh(), frames_of(bench.clips[0].path)
    count = round(_SHORT_SECONDS * fps / len(frames))
    _join(list(islice(cycle(bench.clips), count)), folder / "3.mp4")
    repeat_video(folder / "3.mp4", _LONG_TIMES, folder / "30.mp4")
    samples = np.resize(np.concatenate(bench.sounds), _SHORT_SECONDS * RATE_HZ)
    write_wav(folder / "3.wav", samples)
    write_wav(folder / "30.wav", np.tile(samples, _LONG_TIMES))
    for medium, suffix in (("video", "mp4"), ("sound", "wav")):
        short, long = (
            command(bench.fresh(), "decode", folder / f"{n}.{suffix}", "-o", folder / f"{n}.{suffix}.json")
            for n in (3, 30)
        )
        yield f"{medium}: seconds for 30 minutes", long.seconds
        yield f"{medium}: × the time of 3 minutes", long.seconds / short.seconds
        yield f"{medium}: peak MB", long.megabytes
        yield f"{medium}: × the memory of 3 minutes", long.megabytes / short.megabytes


def joined(bench: Bench) -> Figures:
    """Joining means encoding again, which costs accuracy itself, so the clips apart are encoded again too."""
    folder, clips = bench.fresh(), bench.clips
    for number, clip in enumerate(clips):
        write_video(folder / f"{number}.mp4", *frames_of(clip.path), preset="veryfast")
    _join(clips, folder / "all.mp4")
    said, read = (
        (id for reference in bench.references for id in reference),
        visemic.decode(folder / "all.mp4"),
    )
    yield "accuracy %, joined", 100 * count_errors(list(said), spoken(viseme.id for viseme in read)).accuracy
    yield "accuracy %, apart", bench.accuracy(visemic.decode(folder / f"{n}.mp4") for n in range(len(clips)))


def _join(clips: Sequence[Clip], path: Path) -> None:
    frames = (frame for clip in clips for frame in frames_of(clip.path)[0])
    write_video(path, frames, frames_of(clips[0].path)[1], preset="veryfast")


def live(bench: Bench) -> Figures:
    """A delay runs from a segment's first moment to the end of the input that had been given when it came."""
    delays: list[float] = []

    def follow(blocks: Sequence[Floats], block_seconds: float, **rate: float) -> list[Viseme | Gap]:
        remaining, segments = iter(blocks), []
        for segment in visemic.stream(remaining, **rate):  # type: ignore[arg-type]
            delays.append((len(blocks) - remaining.__length_hint__()) * block_seconds - segment.start)  # type: ignore[attr-defined]
            segments.append(segment)
        return segments

    videos = (frames_of(clip.path) for clip in bench.clips)
    yield (
        "video: accuracy %, live",
        bench.accuracy(follow(frames, 1 / fps, fps=fps) for frames, fps in videos),
    )
    yield "video: accuracy %, offline", bench.accuracy(visemic.decode(clip.path) for clip in bench.clips)
    yield "video: longest delay, seconds", max(delays)
    if bench.has_sound:
        delays.clear()
        chunks = (np.split(sound, range(RATE_HZ // 50, len(sound), RATE_HZ // 50)) for sound in bench.sounds)
        yield (
            "sound: accuracy %, live",
            bench.accuracy(follow(sound, 1 / 50, sample_rate=RATE_HZ) for sound in chunks),
        )
        yield (
            "sound: accuracy %, offline",
            bench.accuracy(visemic.decode(sound, sample_rate=RATE_HZ) for sound in bench.sounds),
        )
        yield "sound: longest delay, seconds", max(delays)


def commands(bench: Bench) -> Figures:
    """Cold cache, all cores."""
    for clips in (bench.clips[:1], bench.clips[:40]):
        folder, cache = bench.copies(clips), bench.fresh
        runs: dict[str, list[str]] = {"pipeline": [], "export": ["--stage", "normalised"]} | (
            {"align": []} if bench.has_sound else {}
        )
        for name, options in runs.items():
            yield (
                f"seconds, {name} of {len(clips)}",
                command(cache(), name, folder, "-o", cache(), *options).seconds,
            )
        if Path("Makefile").is_file() and Path("pipeline", "api.py").is_file():
            cost = command(cache(), "pipeline", f"VIDEOS={folder}", f"OUT={cache()}", program=["make"])
            yield f"seconds, make pipeline of {len(clips)}", cost.seconds
    yield (
        "seconds, preview of 1",
        command(cache(), "preview", clips[0].path, "-o", cache() / "a.preview.mp4").seconds,
    )


PARTS: dict[str, Callable[[Bench], Figures]] = {
    part.__name__: part
    for part in (video, large, tracking, hmms, sound, cores, start, length, joined, live, commands)
}


def run_bench(
    videos: Path | None,
    output: Path,
    parts: Sequence[str] | None,
    clips: Path | None = None,
    *,
    force: bool = False,
) -> str:
    if unknown := set(parts or ()) - set(PARTS):
        raise UsageError(f'there is no benchmark "{unknown.pop()}"; choose from {", ".join(PARTS)}')
    figures = {}
    with TemporaryDirectory(prefix="visemic-") as scratch:
        os.environ["VISEMIC_CACHE"] = str(Path(scratch, "cache"))
        corpus = Corpus.open(videos or draw_corpus(scratch, repeats=15).train, clips=clips)
        bench = Bench(corpus.clips[:_MOST_CLIPS], Path(scratch))
        for name in parts or PARTS:
            log.info("Measuring: %s", name)
            figures[name] = dict(PARTS[name](bench))
    source = (
        f"{len(bench.clips)} clips of {videos}"
        if videos
        else "SYNTHETIC: a drawn talker. Its accuracy says nothing of people."
    )
    Outputs(force=force).write(
        output / "bench.json", json.dumps({"source": source, **figures}, indent=1) + "\n"
    )
    tables = (
        Table(part, ["figure", "value"], [(name, f"{value:.2f}") for name, value in rows.items()])
        for part, rows in figures.items()
    )
    return render_tables(source, tables, markdown=False)
