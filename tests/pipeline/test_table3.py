import json
from types import SimpleNamespace

from visemic.data.corpus import Corpus
from visemic.data.language.inventory import MPEG4
from visemic.experiments.table3_report import Results, write_results
from visemic.experiments.table3_samples import (
    PAPER_ROWS,
    STAND_INS,
    Item,
    Sample,
    choose_items,
    cross_validation,
    samples_in,
)
from visemic.experiments.table3_systems import LADDER, Trial
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.training.lips.corpus import labelled_clips


def test_the_table_on_the_drawn_talker(drawn, tmp_path, cli):
    (tmp_path / "items.txt").write_text("Zoo\nwe are\nbanana\nvision\n")
    options = "--train", drawn.train, "--items", tmp_path / "items.txt", "--no-ablation", "--paper-durations"
    run = cli("reproduce", "table3", drawn.test, *options, "-o", tmp_path)
    figures = json.loads((tmp_path / "table3.json").read_text())
    assert run.code == 0 and "No sample was found of: vision" in run.out
    assert [(row["item"], row["samples"]) for row in figures["recipes"]["paper"]["rows"]] == [
        ("zoo", 2),
        ("we are", 2),
        ("banana", 2),
    ]
    assert (
        figures["means"].keys() == {"default", "paper"}
        and figures["means"]["default"]["boosted"]["mu1"] > 0.6
    )
    assert all(
        rates["mu2"] <= rates["mu1"] for recipe in figures["means"].values() for rates in recipe.values()
    )
    assert {path.suffix for path in tmp_path.glob("table3.*")} == {".json", ".md", ".csv", ".png"}


def test_the_stand_ins_have_the_papers_viseme_counts(drawn, tmp_path):
    (tmp_path / "items.txt").write_text("\n".join(STAND_INS))
    corpus = Corpus.open(drawn.test)
    paper, grid = (choose_items(corpus, listed)[0] for listed in (None, tmp_path / "items.txt"))
    assert [item.text for item in paper] == list(PAPER_ROWS)
    assert (
        [len(item.reference) for item in paper]
        == [len(item.reference) for item in grid]
        == [2, 3, 3, 7, 6, 4, 5]
    )


def test_a_phrase_is_cut_at_its_word_boundaries(drawn):
    items, corpus = choose_items(Corpus.open(drawn.test / "talker1"), None)
    with labelled_clips(corpus, Workers(1), Cache.open()) as clips:
        clip = next(each for each in clips if each.labels.words == ("use", "up"))
    (sample,), (first, last) = samples_in(clip, items), clip.labels.timed_words
    assert (sample.start, sample.end, sample.item.text) == (first.start, last.end, "use up")


def test_no_fold_trains_on_its_own_clips_or_their_copies():
    clips = [SimpleNamespace(clip=SimpleNamespace(name=str(n)), key=n % 18) for n in range(20)]
    folds = cross_validation(clips, {"3", "4"}, 0)
    assert [each.clip.name for each in folds[0].test] == ["3", "4"]
    assert sorted(int(each.clip.name) for fold in folds for each in fold.test) == list(range(20))
    assert not any({each.key for each in train} & {each.key for each in test} for train, test in folds)


def test_rates_are_averaged_over_items_and_names_stay_text(tmp_path):
    items = [Item("=a|b", (1, 10)), Item("seven", (7,))]
    samples = [Sample(str(n), 0, 0.2, items[n >= 10]) for n in range(40)]
    worse, better = ([Trial(each, n < right, n < 5) for n, each in enumerate(samples)] for right in (5, 25))
    names = [
        f"{recipe} {column}" for recipe in ("default", "paper", "unseen") for column in ("single", "boosted")
    ]
    trials = {name: better if "boosted" in name else worse for name in (*names, "control", *LADDER)}
    write_results(
        Results("made up", False, MPEG4, items, samples, samples, True, trials, trials, ["TH"], False),
        tmp_path,
    )
    figures = json.loads((tmp_path / "table3.json").read_text())
    assert figures["means"]["default"] == {
        "single": {"mu1": 0.25, "mu2": 0.25},
        "boosted": {"mu1": 0.75, "mu2": 0.25},
    }
    margins = figures["recipes"]["default"]["margins"]
    assert margins["mu1_p"] < 0.001 and margins["mu2_p"] == 1 and figures["ruled_out_by_table_2"] == 10
    assert (
        "'=a|b" in (tmp_path / "table3.csv").read_text() and r"=a\|b" in (tmp_path / "table3.md").read_text()
    )
