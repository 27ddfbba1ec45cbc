"""The drawn talker mouths some phrases. Its scores say that the parts work, not how well people are read."""

import numpy as np
import pytest

import visemic
from visemic.synthetic import animate, plan_speech, write_video

SAID = {"مرحبا": "banana farm", "k7": "show both", "50% off": "five sheep"}
"""Each phrase's name, which is no guide to it, and the words that are mouthed."""
CLOSING_SECONDS = 0.06
"""The drawn mouth takes this long to come to rest after its last viseme."""


@pytest.fixture(scope="session")
def mouthing():
    """Gives the frames of one head that mouths these phrases, with rests between, and when each ends."""

    def draw(*names, seed=0, rest=0.7):
        visemes, ends, clock = [], [], 0.0
        for number, name in enumerate(names):
            plan = plan_speech(SAID.get(name, name), seed + number).visemes
            for viseme in plan:
                seconds = rest if viseme in (plan[0], plan[-1]) else viseme.end - viseme.start
                visemes.append(visemic.Viseme(clock, clock + seconds, viseme.id, viseme.name))
                clock += seconds
            ends.append(clock - rest + CLOSING_SECONDS)
        return np.stack(list(animate(visemic.Track("", clock, tuple(visemes)), seed))), ends

    return draw


@pytest.fixture(scope="session")
def takes(mouthing, tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for name in SAID:
        for seed in (1, 2):
            write_video(folder / name / f"{seed}.mp4", mouthing(name, seed=seed, rest=0.4 * seed)[0])
    return folder


@pytest.fixture(scope="session")
def enrolled(takes, tmp_path_factory):
    path = tmp_path_factory.mktemp("enrolled") / "me.npz"
    visemic.enrol(takes, jobs=1).save(path)
    return path
