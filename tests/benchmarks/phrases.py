"""Times enrolment and live phrases on one GRID talker, and watches the memory over a long input.

python tests/benchmarks/phrases.py grid/s1 MINUTES
"""

import resource
import subprocess
import sys
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import visemic
from visemic.data.corpus import Corpus
from visemic.runtime.workers import one_thread
from visemic.stages.video import read_video
from visemic.synthetic import write_video

FPS, PHRASES, TAKES, STILL_FRAMES = 25, 30, 3, 25


def cut(clip):
    """The first three words, with a second of still frames on each side."""
    words = clip.labels().timed_words
    pictures = read_video(clip.path, [])
    frames = [each.upright() for each in pictures if words[0].start <= each.time < words[2].end]
    return [frames[0]] * STILL_FRAMES + frames + [frames[-1]] * STILL_FRAMES


def time_enrolment(groups, folder):
    for number, clips in enumerate(groups):
        for take, clip in enumerate(clips[:TAKES]):
            write_video(folder / f"takes/p{number}/{take}.mp4", cut(clip))
    command = ["enrol", folder / "takes", "-o", folder / "me.npz", "--no-cache", "--jobs", "2"]
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "visemic", *command], check=True, capture_output=True)
    print(f"Enrolling {PHRASES} phrases of {TAKES} takes: {time.perf_counter() - began:.1f} s", flush=True)


def time_phrases(cuts, model):
    """Frames come at the camera's pace. A wait counts from when the last one that moves was taken."""
    stops, began = [], time.perf_counter() + 2

    def camera():
        shown = 0
        for frames in cuts:
            stops.append(began + (shown + len(frames) - STILL_FRAMES - 1) / FPS)
            for frame in frames:
                time.sleep(max(began + shown / FPS - time.perf_counter(), 0))
                shown += 1
                yield frame

    waits = [time.perf_counter() - stops[-1] for _ in visemic.stream(camera(), fps=FPS, model=model)]
    print(
        f"{len(waits)} of {len(cuts)} live phrases: median {np.median(waits):.2f} s, most {max(waits):.2f} s"
    )


def watch_memory(cuts, model, minutes):
    frames = islice(cycle(frame for frames in cuts for frame in frames), minutes * 60 * FPS)
    peaks, began = {}, time.process_time()
    for phrase in visemic.stream(frames, fps=FPS, model=model):
        peaks[int(phrase.end // 60) + 1] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Peak memory: {peaks[1]:.0f} MB after a minute, {max(peaks.values()):.0f} MB after {minutes}")
    print(f"Share of a core: {(time.process_time() - began) / (60 * minutes):.0%}")


def main(talker, minutes):
    by_text = defaultdict(list)
    for clip in Corpus.open(talker).clips:
        by_text[clip.labels().words[:3]].append(clip)
    groups = sorted(by_text.values(), key=len, reverse=True)[:PHRASES]
    with TemporaryDirectory() as scratch, one_thread():
        time_enrolment(groups, Path(scratch))
        cuts, model = [cut(clips[TAKES]) for clips in groups], visemic.load_model(Path(scratch, "me.npz"))
        time_phrases(cuts, model)
        watch_memory(cuts, model, int(minutes))


if __name__ == "__main__":
    main(*sys.argv[1:])
