from itertools import pairwise

import numpy as np
import pytest

from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.frames import join
from visemic.data.language.inventory import MPEG4
from visemic.data.language.lexicon import Lexicon
from visemic.stages.mouth import track_mouths
from visemic.stages.video import pictures_of, read_video
from visemic.synthetic import OTHER_WORDS, PAPER_ITEMS, draw_corpus, draw_face, draw_utterance, plan_speech


def test_its_words_use_every_viseme():
    assert {viseme.name for viseme in plan_speech(" ".join(PAPER_ITEMS + OTHER_WORDS))} == set(MPEG4)
    assert len({draw_face(name).tobytes() for name in MPEG4}) == len(MPEG4)
    with pytest.raises(InputError, match="kubernetes"):
        plan_speech("kubernetes")


def test_labels_tile_the_clip_and_spell_the_words():
    said = draw_utterance("we are", 3, fps=29.97)
    visemes = said.labels.visemes
    assert (visemes[0].start, visemes[-1].end) == (0, said.duration)
    assert all(one.end == other.start for one, other in pairwise(visemes))
    assert (
        tuple(v.id for v in visemes[1:-1])
        == Lexicon().viseme_pronunciations("we")[0] + Lexicon().viseme_pronunciations("are")[0]
    )


def test_the_seed_fixes_every_pixel():
    first, again, other = (draw_utterance("zoo", seed).frames[:5] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("talker", range(3))
def test_the_face_is_tracked_and_its_mouth_opens_when_the_labels_say(talker):
    said = draw_utterance("father", talker, talker=talker)
    mouths = join(track_mouths(pictures_of(said.frames, said.fps)))
    assert mouths.found.all()
    darkness = -np.percentile(mouths.values["crop"][:, 20:], 10, axis=(1, 2))
    vowel = next(viseme for viseme in said.labels.visemes if viseme.name == "aa")
    assert vowel.start - 0.04 <= mouths.times[darkness.argmax()] <= vowel.end


def test_the_drawn_corpus_reads_back_with_labels_as_long_as_its_clips(tmp_path):
    folders = draw_corpus(tmp_path, repeats=0, test_repeats=1, talkers=2)
    clips = Corpus.open(folders.test).clips
    assert {clip.talker for clip in clips} == {"talker1", "talker2"}
    assert {" ".join(clip.labels().words) for clip in clips} >= set(PAPER_ITEMS)
    for clip in clips:
        assert len(list(read_video(clip.path, []))) / 25 == pytest.approx(clip.labels().visemes[-1].end)
