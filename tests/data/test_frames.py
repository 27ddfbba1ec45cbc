from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.frames import Frames, join, with_context
from visemic.data.segments import Gap, Viseme
from visemic.data.track import Track


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=8), st.integers(0, 30), st.integers(0, 30))
def test_context_does_not_depend_on_the_blocks(sizes, before, after):
    def window_sums(frames, wanted):
        places = range(frames.size)[wanted]
        return np.array([frames.values[max(i - before, 0) : i + after + 1].sum() for i in places])

    times = np.arange(sum(sizes))
    whole = Frames(times, times + 1, np.ones(len(times)), times**2)
    blocks = (whole.cut(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes])))
    result = join(with_context(blocks, before, after, window_sums))
    assert result.times.tolist() == times.tolist()
    assert result.values.tolist() == window_sums(whole, slice(None)).tolist()


def test_a_track_yields_visemes_and_its_timeline_holds_the_gaps_too():
    first, gap, last = Viseme(0, 1, 15, "uv"), Gap(1, 2, "no face"), Viseme(2, 3, 1, "PP")
    track = Track("a.mp4", 3, (first, last), (gap,), exports={"uv": "kk"})
    assert (list(track), len(track), track.timeline()) == ([first, last], 2, [first, gap, last])
    assert [track.standard_name(each) for each in track.timeline()] == ["kk", "sil", "PP"]
