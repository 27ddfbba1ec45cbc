from dataclasses import replace

import numpy as np
import pytest

from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.data.errors import InputError
from visemic.models.mixtures import Mixtures
from visemic.training.speech.htk import as_hmms, read_htk, render_htk
from visemic.training.speech.training import train_speech

ONES, TWOS = " 1.0" * 39, " 2.0e+00" * 39
BY_HAND = f"""~o <STREAMINFO> 1 39 <VecSize> 39<nullD><MFCC_0_D_A_Z><DIAGC>
~v "varFloor1" <Variance> 39{ONES}
~s "shared" <NUMMIXES> 3
<MIXTURE> 1 0.75 <MEAN> 39{ONES} ~v "varFloor1" <GCONST> 7.1e+01
<MIXTURE> 3 0.25 <MEAN> 39{TWOS} <VARIANCE> 39{TWOS}
~h "\\304\\215"
<BeginHMM> <NumStates> 5
<STATE> 2 <MEAN> 39{TWOS} <VARIANCE> 39{ONES}
<STATE> 3 ~s "shared" <STATE> 4 ~s shared
<TRANSP> 5  0 1 0 0 0  0 .6 .3 .1 0  0 0 .7 .3 0  0 0 0 .8 .2  0 0 0 0 0
<ENDHMM>
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_macros_mixtures_and_escapes(tmp_path, ending):
    (tmp_path / "hmmdefs").write_text(BY_HAND, newline=ending)
    hmms = as_hmms([read_htk(tmp_path / "hmmdefs")["č"]])
    assert hmms.stays.tolist() == [[0.6, 0.7, 0.8]]
    assert hmms.mixtures.means[:, 0, 0].tolist() == [2, 1.25, 1.25]
    assert hmms.mixtures.variances[:, 0, 0].tolist() == [1, 1.4375, 1.4375]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<DIAGC>", "<FULLC>", "line 1: <FULLC> is not supported"),
        ("MFCC_0", "PLP_0", "line 1: <PLP_0_D_A_Z> is not supported"),
        ("<Variance> 39", "<Variance> 13", "line 2: got 13 features"),
        ("0.75", "nan", "line 4: a number is out of range"),
        ("<Variance> 39 1.0", "<Variance> 39 0.0", "a variance is not positive"),
        ("~s shared", "~s other", 'line 9: ~s "other" is not defined'),
        ("<TRANSP> 5", "<TRANSP> 9000", "expected a number"),
        ("<ENDHMM>", "", "breaks off"),
    ],
)
def test_faults_name_the_line(tmp_path, old, new, message):
    (tmp_path / "hmmdefs").write_text(BY_HAND.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_htk(tmp_path / "hmmdefs")


def test_exported_visemes_hold_every_context(cli, gaussian_model, tmp_path):
    gaussian_model.save(tmp_path / "model.npz")
    assert cli("htk-export", tmp_path / "model.npz", "-o", tmp_path / "hmmdefs").code == 0
    models, features = read_htk(tmp_path / "hmmdefs"), np.random.default_rng(0).normal(size=(4, 39))
    scores = np.hstack([state.score(features) for state in models["PP-aa+SS"].states])
    wanted = gaussian_model.mixtures.score(features)[:, gaussian_model.hmms.tying[10, 1, 7]]
    np.testing.assert_allclose(scores, wanted, rtol=1e-4)
    assert len(models) == 1 + 14 * 15 * 15
    np.testing.assert_allclose(models["PP-aa+SS"].transitions.sum(axis=1), [1, 1, 1, 1, 0], atol=1e-6)


def test_a_network_has_no_htk_form(cli, tmp_path):
    result = cli("htk-export", BUNDLED["audio"], "-o", tmp_path / "hmmdefs")
    assert (result.code, "--recipe paper" in result.err) == (2, True)


def test_phoneme_models_are_reused_even_from_another_front_end(cli, voices, quick_recipe, accuracy, tmp_path):
    assert cli("htk-export", voices, "-o", tmp_path / "ours", "--jobs", 1).code == 0
    models = read_htk(tmp_path / "ours")
    hmms = as_hmms(list(models.values()))
    other = Mixtures(hmms.mixtures.weights, hmms.mixtures.means / 2 + 3, hmms.mixtures.variances / 4)
    (tmp_path / "theirs").write_text(
        render_htk(replace(hmms, mixtures=other), [name.lower() for name in models])
    )
    assert (
        accuracy(train_speech(Corpus.open(voices), recipe=quick_recipe, phoneme_models=tmp_path / "theirs"))
        > 0.8
    )


def test_models_of_other_phonemes_are_refused(cli, voices, tmp_path):
    (tmp_path / "hmmdefs").write_text(BY_HAND)
    result = cli("htk-import", tmp_path / "hmmdefs", voices, "-o", tmp_path / "model.npz")
    assert (result.code, "needs context-independent 3-state models of sil" in result.err) == (1, True)
