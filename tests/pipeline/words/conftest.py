import av
import numpy as np
import pytest

from visemic.data.corpus import Corpus
from visemic.labelling.alignment import sound_of
from visemic.runtime.recording import Recording
from visemic.synthetic.voice import write_wav


@pytest.fixture(scope="session")
def hear():
    return lambda path: sound_of(Recording(path))


@pytest.fixture(scope="session")
def reading(shared, hear, tmp_path_factory):
    """About a minute by a development reader: its file, its lines, and where each starts."""
    clips = Corpus.open(shared / "voices" / "libri-1580").clips[:7]
    sounds = [hear(clip.path) for clip in clips]
    write_wav(path := tmp_path_factory.mktemp("reading") / "long.wav", np.concatenate(sounds))
    return path, [" ".join(clip.labels().words) for clip in clips], np.cumsum([0, *map(len, sounds)]) / 16_000


@pytest.fixture(scope="session")
def dub():
    def dub(path, images, samples):
        """Write RGB images at 25 a second, with sound at 16 kHz."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as output:
            video = output.add_stream("libx264", 25, {"preset": "ultrafast", "crf": "20", "g": "25"})
            video.cctx.height, video.cctx.width = images[0].shape[:2]
            audio = output.add_stream("flac", 16_000, layout="mono")
            sound = av.AudioFrame.from_ndarray(np.float32(samples)[None].clip(-1, 1), "fltp", "mono")
            sound.sample_rate, sound.pts = 16_000, 0
            output.mux([*audio.encode(sound), *audio.encode()])
            for image in images:
                output.mux(
                    video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24"))
                )
            output.mux(video.encode())
        return path

    return dub


@pytest.fixture(scope="session")
def takes(shared, hear):
    """The images, the sound and the words of some of s1's sentences, three seconds each."""
    takes = []
    for clip in Corpus.open(shared / "grid", clips=shared / "splits" / "grid-s1-train.txt").clips[1::88]:
        with av.open(str(clip.path)) as container:
            images = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        samples = np.append(hear(clip.path), np.zeros(16_000))[:48_000]
        takes.append(((images + images[-1:] * 5)[:75], samples, clip.labels().words))
    return takes


@pytest.fixture(scope="session")
def stranger(reading, hear):
    """Three seconds of another voice."""
    return hear(reading[0])[16_000:64_000]
