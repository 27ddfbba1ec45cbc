from fractions import Fraction

import av
import numpy as np
import pytest

from visemic.synthetic import draw_utterance, write_video

TICK = Fraction(1, 90_000)


def _encode(path, frames, fps=25, *, times=None, codec="libx264", pixels="yuv420p", **extra):
    """`extra`: turn (degrees, mirrored), aspect, options, muxing, and tone (its start in seconds)."""
    quick = {
        "libx264": {"preset": "ultrafast", "crf": "18"},
        "libx265": {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:pools=none"},
        "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "b": "1M"},
    }.get(codec, {"b": "2M"})
    with av.open(str(path), "w", container_options=extra.get("muxing", {})) as output:
        video = output.add_stream(
            codec, Fraction(fps).limit_denominator(1001), quick | extra.get("options", {})
        )
        video.cctx.height, video.cctx.width = frames[0].shape[:2]
        video.cctx.pix_fmt, video.cctx.thread_count = pixels, 1
        if times is not None:
            video.cctx.time_base = TICK
        if "turn" in extra:
            video.set_display_rotation(extra["turn"][0], hflip=extra["turn"][1])
        if "aspect" in extra:
            video.cctx.sample_aspect_ratio = extra["aspect"]
        if "tone" in extra:
            audio = output.add_stream("aac", 48_000, layout="mono")
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(24_000, dtype="f4") / 9)[None] / 2, "fltp", "mono"
            )
            tone.sample_rate, tone.pts = 48_000, round(48_000 * extra["tone"])
            output.mux([*audio.encode(tone), *audio.encode()])
        for number, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(times[number] / TICK), TICK
            output.mux(video.encode(frame))
        output.mux(video.encode())
    return path


@pytest.fixture(scope="session")
def encode():
    return _encode


@pytest.fixture(scope="session")
def said():
    return draw_utterance("mouth show", 1)


@pytest.fixture(scope="session")
def clips(said, tmp_path_factory):
    """A folder of 30 short clips, no two alike."""
    folder = tmp_path_factory.mktemp("clips")
    for number in range(30):
        write_video(folder / f"{number:02}.mp4", said.frames[number : number + 10])
    return folder
