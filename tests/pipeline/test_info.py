import json

import numpy as np

from visemic.bundled import BUNDLED
from visemic.data.language.inventory import MPEG4
from visemic.synthetic.voice import write_wav


def test_a_corpus_is_checked(tmp_path, cli):
    for name in ("ana/a", "ana/b", "bo/c", "bo/d"):
        write_wav(tmp_path / f"{name}.wav", np.zeros(24_000))
    (tmp_path / "ana/a.txt").write_text("bee " * 20 + "zoo")
    assert cli("info", tmp_path).code == 0
    (tmp_path / "ana/b.txt").write_text("we use Kubernetes")
    (tmp_path / "bo/d.align").write_text("bin blue")
    (tmp_path / "bo/e.mp4").touch()
    survey, result = json.loads(cli("info", tmp_path, "--json").out), cli("info", tmp_path)
    assert (survey["clips"], survey["talkers"], survey["seconds"]) == (5, {"ana": 2, "bo": 3}, 6)
    assert (survey["unlabelled"], survey["unknown_words"]) == (["bo/c"], {"kubernetes": ["ana/b"]})
    samples = {"PP": 21, "DD": 1, "kk": 1, "SS": 3, "nn": 1, "RR": 1, "E": 1, "ih": 22, "ou": 4}
    assert {name: n for name, n in survey["samples"].items() if n} == samples
    assert result.code == 1 and "samples: FF TH DD kk CH SS nn RR aa E oh ou\n" in result.out
    assert "d.align, line 1: expected" in result.out and "e.mp4: the file is empty" in result.out


def test_a_model_is_described(cli, tmp_path):
    lips, speech = map(json.loads, cli("info", "--json").out.splitlines())
    assert (lips["reads"], speech["reads"], lips["visemes"]) == ("video", "audio", list(MPEG4))
    assert lips["card"] in cli("info", BUNDLED["video"]).out
    (tmp_path / "a.mp4").write_text("no model")
    assert "is not a visemic model" in cli("info", tmp_path / "a.mp4").err
