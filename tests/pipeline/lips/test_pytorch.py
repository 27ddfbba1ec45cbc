"""Training the encoder. `.ci/run` runs these in a second environment, which has PyTorch."""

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
    network, head = networks.TorchImageNetwork(4, 3, 8, 0.0), networks.TorchDelayNetwork(8, [2, 4], 6, 5, 0.0)
    for _ in range(20):
        head(network(3 * images + 1), firsts, lasts)  # gives the normalisations something to fold
    features = network.eval()(images)
    logits = head.output(head.eval()(features, firsts, lasts)).detach().numpy()
    ours = network.exported().run(images.numpy())
    np.testing.assert_allclose(ours, features.detach(), atol=0.01)
    np.testing.assert_allclose(head.exported().score(ours), logits[6:-6], atol=0.02)


def test_going_on_from_an_encoder_starts_where_it_was():
    encoder, recipe = visemic.load_model(BUNDLED["video"]).encoder, EncoderRecipe()
    network = networks.TorchImageNetwork(4, recipe.channels, 2 * recipe.features, 0.0)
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
