import copy

import numpy as np
import pytest
import torch
from image_kit import examples, plot_set

from psrvet.errors import TrainingError
from psrvet.papers.guo import multiply_accumulates
from psrvet.training.images import gan
from psrvet.training.images.data import Dataset, draw
from psrvet.training.images.gan import Gan, diversity, generate
from psrvet.training.images.nets import DeepFeatures, Discriminator, Generator
from psrvet.training.images.runtime import Run


def trained(datasets, steps, folder=None, probe=None):
    return Gan(datasets, Run(width=1, steps=steps, folder=folder)).train("gan", probe)


@pytest.fixture(scope="module")
def datasets():
    return [Dataset(plot_set(examples(30), [48]).stacks["subints", 48], np.arange(30))]


def test_the_nets_have_the_papers_shapes_at_its_width():
    with torch.device("meta"):
        large, small, kind = torch.zeros(1, 1, 64, 64), torch.zeros(1, 1, 48, 48), torch.zeros(1)
        plain, conditional = Discriminator(64, 64).eval(), Discriminator(48, 64, 2).eval()
        shapes = [tuple(layer.shape[1:]) for layer in plain.maps(large, kind)]
        assert shapes == [(64, 32, 32), (128, 16, 16), (256, 8, 8), (512, 4, 4)]
        assert DeepFeatures(plain, pooled=True)(large).shape == (1, 28_672)
        assert DeepFeatures(conditional, pooled=False)(small).shape == (1, 4_608)
        generator = Generator(64, 64).eval()
        assert generator.project.weight.shape == (4 * 4 * 1024, 100)
        assert generator(torch.zeros(1, 100), kind).shape == large.shape


def test_operation_counts_equal_those_worked_out_from_the_layers():
    counts = multiply_accumulates(64)
    assert counts["cnn"] == 33**2 * 20 * 16**2 + 4**2 * 50 * 20 * 8**2 + 200 * 500 + 500
    assert counts["dcgan discriminator"] == 25 * (32**2 * 64 + 3 * 16**2 * 64 * 128) + 8192
    assert counts["cgan discriminator"] == 25 * (24**2 * 3 * 64 + 3 * 12**2 * 64 * 128) + 4608


def test_weights_start_with_the_papers_spread(datasets):
    weights = Gan(datasets, Run(width=4)).discriminator.stages[3][0].weight.detach()
    assert float(weights.std()) == pytest.approx(0.02, rel=0.05)


def test_a_conditional_generator_learns_to_draw_the_kind_that_is_asked_for(monkeypatch):
    monkeypatch.setattr("psrvet.training.images.runtime.LEARNING_RATE", 1e-3)
    monkeypatch.setattr("psrvet.training.images.runtime.CHECKPOINTS", 1)
    noise = np.random.default_rng(0).normal(0, 0.1, (32, 32, 32)).astype(np.float16)
    kinds = [Dataset(noise + level, np.arange(32), kind) for kind, level in enumerate([-0.5, 0.5])]
    generator = Gan(kinds, Run(width=4, steps=250), conditions=2).train("gan").generator
    assert generate(generator, 32, 0).mean() < -0.25
    assert generate(generator, 32, 1).mean() > 0.25


def test_an_interrupted_run_resumes_to_the_same_weights(datasets, tmp_path, caplog):
    caplog.set_level("INFO")
    calls = iter([0.0, 0.0])
    with pytest.raises(StopIteration):
        trained(datasets, 4, tmp_path, lambda _: next(calls))
    resumed = trained(datasets, 4, tmp_path, lambda _: 0.0)
    unbroken = trained(datasets, 4, None, lambda _: 0.0)
    assert "resumed at step 2 of 4" in caplog.text
    assert resumed.history == unbroken.history
    for net in ("generator", "discriminator"):
        ours, theirs = getattr(resumed, net), getattr(unbroken, net)
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert len(list(tmp_path.glob("gan-*.png"))) == 4


def test_other_data_do_not_resume_a_checkpoint(datasets, tmp_path):
    first = trained(datasets, 1, tmp_path)
    other = [datasets[0]._replace(rows=np.arange(20))]
    assert trained(other, 1, tmp_path).history != first.history


def test_diversity_tells_a_few_repeated_plots_from_many_different_ones():
    real, fresh, jitter = np.random.default_rng(0).normal(size=(3, 64, 16, 16))
    assert diversity(fresh, real) == pytest.approx(1, abs=0.05)
    assert diversity(fresh[np.arange(64) % 4] + 0.05 * jitter, real) < gan.COLLAPSED_BELOW


def test_a_collapsed_generator_is_reported(datasets, monkeypatch, caplog):
    monkeypatch.setattr(gan, "_noise", lambda count, rng: torch.ones(count, 100))
    assert trained(datasets, 1).collapsed
    assert "the generator has collapsed" in caplog.text


def test_diverged_training_stops_with_an_error(datasets):
    broken = [datasets[0]._replace(stack=datasets[0].stack * np.nan)]
    with pytest.raises(TrainingError, match="diverged"):
        trained(broken, 4)


def test_batches_are_balanced_unless_drawn_by_size():
    datasets = [
        Dataset(np.zeros((100, 2, 2)), np.arange(n), label) for label, n in enumerate([90, 10])
    ]
    rng = np.random.default_rng(0)
    assert draw(datasets, 50, rng)[1].sum() == 25
    assert draw(datasets, 50, rng, by_size=True)[1].sum() == 5


@pytest.mark.parametrize("minimax", [False, True])
def test_the_generators_loss_is_goodfellows_either_way(minimax, datasets, monkeypatch):
    for name, value in {"BATCH": 8, "PAPER_BATCH": 8, "INSTANCE_NOISE": 0}.items():
        monkeypatch.setattr(gan, name, value)
    nets = Gan(datasets, Run(width=1, as_published=minimax))
    _, condition, noise = nets.batch(8, copy.deepcopy(nets.rng))
    fake = nets.generator(noise, condition).detach()
    loss = nets.step()["generator_loss"]
    believed = nets.discriminator(fake, condition).detach().sigmoid()
    expected = (1 - believed).log() if minimax else -believed.log()
    assert float(loss) == pytest.approx(float(expected.mean()), abs=0.01)
