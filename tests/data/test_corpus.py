import os

import pytest

from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.data.files.folders import find_media
from visemic.data.label_files import render_labels
from visemic.data.labels import Labels
from visemic.data.segments import Viseme, Word
from visemic.data.track import Track


def said(corpus):
    return {clip.name: (labels := clip.labels()) and " ".join(labels.words) for clip in corpus.clips}


def test_folders_as_people_bring_them(write, tmp_path):
    wanted = ["-dash", 'a b/it\'s "so" $(x)', "deep/er/est/clip", "žival/ČAJ.v2"]
    for name, suffix in zip(wanted, (".wav", ".mp4", ".Mov", ".MP4"), strict=True):
        write(name + suffix)
    for litter in ("._a.mp4", "__MACOSX/a.mp4", ".git/a.mp4", "notes.txt", "a.preview.mp4", "out/a.mp4"):
        write(litter)
    os.mkfifo(tmp_path / "pipe.mp4")
    assert list(find_media(tmp_path, exclude=tmp_path / "out")) == wanted


def test_links_are_followed_but_never_round_a_loop(write, tmp_path):
    write("corpus/real/a.mp4")
    write("elsewhere/b.mp4")
    links = {"real/loop": "..", "up": "..", "alias": "real", "far": "../elsewhere", "self": "self"}
    for name, target in links.items():
        (tmp_path / "corpus" / name).symlink_to(target)
    assert list(find_media(tmp_path / "corpus")) == ["far/b", "real/a"]


def test_clips_with_one_stem_keep_their_extensions(write, tmp_path):
    for name in ("a.mp4", "a.wav", "a.mp4.mov", "B.mp4", "b.mov", "c.mp4"):
        write(name)
    assert list(find_media(tmp_path)) == ["B.mp4", "a.mp4", "a.mp4.mov", "a.wav", "b.mov", "c"]


@pytest.mark.parametrize(("name", "cause"), [("gone", "no such folder"), ("", "holds no video or sound")])
def test_a_folder_with_nothing_to_read(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        Corpus.open(tmp_path / name)


def test_labels_are_the_first_found_and_never_a_prediction(write, tmp_path):
    for name in "abcdef":
        write(f"ana/{name}.mp4")
    write("transcripts.tsv", "".join(f"ana/{name}\trow\n" for name in "abcde"))
    for names, suffix, text in (("abcd", "TXT", "text"), ("abc", "lab", "lab"), ("ab", "align", "0 9 align")):
        for name in names:
            write(f"ana/{name}.{suffix}", text)
    (tmp_path / "ana/a.TextGrid").write_text(
        render_labels(Labels(tmp_path, (), timed_words=(Word(0, 1, "grid"),)), 1)
    )
    Track("b.mp4", 1, (Viseme(0, 1, 1, "PP"),)).save(tmp_path / "ana/b.TextGrid")
    corpus = Corpus.open(tmp_path)
    assert list(said(corpus).values()) == ["grid", "align", "lab", "text", "row", None]
    assert {clip.talker for clip in corpus.clips} == {"ana"}


@pytest.mark.parametrize(
    "table",
    [
        "ana/a\tYes, 2\nbo/b\tno\n",
        'My corpus\nSentence\tage\tPath\n"Yes, 2"\t30\t./ana/a.mp4\nno\t\tBO\\b.WAV\n',
        "clip\ttext\na\tyes two\nb.wav\tno\n",
    ],
    ids=["bare", "titled", "file names"],
)
def test_a_table_of_transcripts_as_people_save_it(write, saved, tmp_path, table):
    write("ana/a.mp4"), write("bo/b.wav")
    saved("transcripts.tsv", table)
    assert said(Corpus.open(tmp_path)) == {"ana/a": "yes two", "bo/b": "no"}


def test_one_faulty_label_concerns_its_own_clip_alone(write, tmp_path, caplog):
    write("a.mp4"), write("b.mp4")
    write("transcripts.tsv", "a\tyes\nb\tno\na\tmaybe\nlost\tword\n")
    first, second = Corpus.open(tmp_path).clips
    with pytest.raises(InputError, match="line 3: a has another transcript on line 1"):
        first.labels()
    assert second.labels().words == ("no",)
    assert 'line 4: "lost" names no clip' in caplog.text


@pytest.mark.parametrize(("table", "cause"), [("a,yes\n", "has no tabs"), ("a\t1\tyes\n", "two columns")])
def test_an_ambiguous_table_is_not_guessed_at(write, tmp_path, table, cause):
    write("a.mp4"), write("transcripts.tsv", table)
    with pytest.raises(InputError, match=cause):
        Corpus.open(tmp_path)


def test_a_list_chooses_clips_and_must_name_real_ones(write, saved, tmp_path):
    for name in ("ana/a.mp4", "ana/b.mp4", "bo/a.mp4"):
        write(f"c/{name}")
    corpus = Corpus.open(tmp_path / "c", clips=saved("list", "# test set\nbo\\a.mp4\nb\n"))
    assert [clip.name for clip in corpus.clips] == ["ana/b", "bo/a"]
    with pytest.raises(InputError, match='line 2: "a" is not a clip'):
        Corpus.open(tmp_path / "c", clips=write("list", "ana/a\na\n"))


def test_one_talkers_folder_uses_the_files_of_the_corpus_above(write, tmp_path):
    write("ana/a.mp4"), write("lexicon.dict", "x-ray EH K S R EY\n")
    write("transcripts.tsv", "ana/a\tX-ray\nbo/a\tno\n")
    corpus = Corpus.open(tmp_path / "ana")
    assert said(corpus) == {"a": "x-ray"}
    assert corpus.lexicon.viseme_pronunciations("x-ray") == [(11, 5, 7, 9, 11)]


@pytest.mark.parametrize(("name", "clips"), [("grid", 991), ("an4", 1078), ("arabic-commands", 3600)])
def test_every_real_clip_has_words_that_can_be_said(shared, name, clips):
    corpus = Corpus.open(shared / name)
    assert len(corpus.clips) == clips
    for clip in corpus.clips:
        clip.labels().check_words(corpus.lexicon)
