"""Training the encoder. `.ci/run` runs these in a second environment, which has PyTorch."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import visemic
from visemic.bundled import BUNDLED
from visemic.data.corpus import Corpus
from visemic.runtime.cache import Cache
from visemic.runtime.workers import Workers
from visemic.training.lips.recipes import ENCODER, EncoderRecipe, ProjectionRecipe, Schedule
from visemic.training.lips.training import train_lips

torch = pytest.importorskip("torch")
networks = pytest.importorskip("visemic.training.torch_networks")


def test_exported_networks_compute_what_pytorch_did():
    torch.manual_seed(0)
    images, firsts, lasts = torch.randn(30, 24, 24, 4), torch.zeros(30, dtype=int), torch.full([30], 29)
    network, head = (
        networks.TorchImageNetwork.over_patches(4, 3, 8, 0.0),
        networks.TorchDelayNetwork(8, [2, 4], 6, 5, 0.0),
    )
    for _ in range(20):
        head(network(3 * images + 1), firsts, lasts)  # gives the normalisations something to fold
    features = network.eval()(images)
    logits = head.output(head.eval()(features, firsts, lasts)).detach().numpy()
    ours = network.exported().run(images.numpy())
    np.testing.assert_allclose(ours, features.detach(), atol=0.01)
    np.testing.assert_allclose(head.exported().score(ours), logits[6:-6], atol=0.02)


def test_going_on_from_an_encoder_starts_where_it_was():
    encoder, recipe = visemic.load_model(BUNDLED["video"]).encoder, EncoderRecipe()
    network = networks.TorchImageNetwork.over_patches(4, recipe.channels, 2 * recipe.features, 0.0)
    network.start_from(encoder.network)
    images = torch.randn(3, 24, 24, 4)
    np.testing.assert_allclose(network(images).detach(), encoder.network.run(images.numpy()), atol=1e-3)


def test_the_encoder_recipe_teaches_the_encoder_itself(drawn, tmp_path, caplog):
    """Stages are scored only if 100 visemes are held out, which takes a third of this small corpus."""
    schedule = Schedule(0, 100, 100, 2e-3)
    recipe = replace(
        ENCODER, encoder=EncoderRecipe(schedule), network=ProjectionRecipe(schedule), held_out_share=0.33
    )
    with caplog.at_level("INFO", "visemic"):
        model = train_lips(Corpus.open(drawn.train), workers=Workers(1), cache=Cache.open(), recipe=recipe)
    direct = next(line for line in caplog.messages if "scored directly" in line)
    assert float(direct.partition("%")[0]) > 70
    assert model.encoder.key != visemic.load_model(BUNDLED["video"]).encoder.key
    model.save(tmp_path / "a.npz")
    assert visemic.evaluate(drawn.test, model=tmp_path / "a.npz", jobs=1).accuracy > 0.8


def test_the_sound_network_and_its_input_are_what_pytorch_trained():
    from visemic.data.frames import join
    from visemic.recipes.speech import batches
    from visemic.recipes.speech.material import joined
    from visemic.recipes.speech.network import Recipe, train_network
    from visemic.stages import bands, spectra
    from visemic.stages.sphinx import Phone
    from visemic.synthetic.voice import WORDS, say

    samples, hiss = say(WORDS[:12])[0], np.random.default_rng(0).normal(0, 0.003, 200_000).astype(np.float32)
    phones = [Phone(k / 10, (k + 1) / 10, ("AA", "M", "S")[k % 3], k, 0) for k in range(30)]
    recipe = Recipe(steps=9, batch_frames=800, channels=4, width=16, hidden=16, blocks=2)
    trained = train_network(joined([(samples, phones)] * 3, [hiss]), 120, recipe)
    samples = samples[:32_000] + hiss[:32_000]
    features = join(bands.features(spectra.analysed([samples], 16_000, bands.bands_of_windows))).values
    power = batches.power_spectra(32768 * torch.tensor(samples)[None], torch.arange(200)[None] + 0.5)
    theirs = batches.normalised(power @ torch.tensor(spectra.mel_filters(16_000, bands.BANDS)), live=False)
    np.testing.assert_allclose(features[2:-2], theirs[0, 2:-2], atol=0.01)
    network, head = trained.exported()
    logits = head.score_padded(network.run(features), slice(0, 50)).reshape(200, 120)
    np.testing.assert_allclose(logits, trained(torch.tensor(features)[None])[0].detach(), atol=0.05)


TRAINING = """
import sys
from dataclasses import replace
from pathlib import Path
from visemic.cli import main
from visemic.training import checkpoints, torch_networks
from visemic.training.lips import encoder, recipes

def leave():
    path = Path(sys.argv[-1] + str(torch_networks.distributed.get_rank()))
    path.write_text(repr(last[0].flatten()[:9].tolist()))
    torch_networks.leave_processes()

last, start = [], torch_networks.Descent.__init__
def noting(self, model, *rest):
    last.append(next(model.parameters()))
    start(self, model, *rest)

torch_networks.Descent.__init__, encoder.leave_processes, checkpoints.ROUND_STEPS = noting, leave, 2
quick = recipes.Schedule(0, 8, 8, 2e-3)
recipes.RECIPES["encoder"] = replace(
    recipes.ENCODER, encoder=recipes.EncoderRecipe(quick),
    network=recipes.ProjectionRecipe(quick), hmm_cuts=20
)
main()
"""


def test_two_processes_under_torchrun_train_one_encoder_and_resume_it(drawn, tmp_path):
    (tmp_path / "quick.py").write_text(TRAINING)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command = [
        *torchrun,
        "--local-addr=127.0.0.1",
        tmp_path / "quick.py",
        "train",
        drawn.test,
        "--recipe",
        "encoder",
    ]
    keys = []
    for name in ("first.npz", "again.npz"):
        run = subprocess.run([*command, "-j", "1", "-o", tmp_path / name], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        assert (tmp_path / f"{name}0").read_text() == (tmp_path / f"{name}1").read_text()
        keys.append(visemic.load_model(tmp_path / name).encoder.key)
    assert keys[0] == keys[1] != visemic.load_model(BUNDLED["video"]).encoder.key
    assert "Resuming the encoder (2 of 2) at step 4 of 4" in run.stderr
