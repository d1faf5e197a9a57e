import numpy as np
import pytest
import torch
from torch import nn

from bench.engine.runtime import Runtime
from bench.engine.training import loop
from bench.engine.training.recipe import StepOptions
from bench.engine.training.step import Stepper
from bench.tuning.space_files import shipped_space
from helpers import Stopping, recipe_of

CPU = Runtime.of("cpu", "fp32")


def fit(recipe, batches=1000, checkpoint=None, options=StepOptions()):
    torch.manual_seed(0)
    views = Stopping(torch.rand(21, 3, 2, 6, 6), batches)
    network = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.Flatten(), nn.Linear(64, 2))
    epochs = []
    loop.train(
        network,
        [views],
        np.arange(21) % 2,
        recipe,
        CPU,
        seed=1,
        on_epoch=epochs.append,
        checkpoint=checkpoint,
        options=options,
    )
    return network.state_dict(), epochs, batches - views.left


@pytest.mark.parametrize(("space", "budget"), [("fine_tuned", "quick"), ("fine_tuned", "paper"), ("auto", "quick")])
def test_a_fit_resumed_within_an_epoch_equals_an_unbroken_one(space, budget, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    recipe = recipe_of(space, budget, epochs=4, batch_size=5)
    options = StepOptions((1.0, 0.5), 0.23, 1.0) if space == "auto" else StepOptions()
    weights, epochs, steps = fit(recipe, options=options)
    with pytest.raises(KeyboardInterrupt):
        fit(recipe, 14, tmp_path / "checkpoint", options)
    resumed_weights, resumed_epochs, resumed_steps = fit(recipe, checkpoint=tmp_path / "checkpoint", options=options)
    torch.testing.assert_close(resumed_weights, weights, atol=0, rtol=0)
    assert resumed_epochs == epochs
    assert resumed_steps == steps - 14


def test_max_steps_caps_a_fit():
    assert fit(recipe_of("fine_tuned", "paper", max_steps=9))[2] == 9


def test_a_diverging_fit_raises():
    with pytest.raises(FloatingPointError):
        fit(recipe_of("fine_tuned", "paper", lr=1e30))


@pytest.mark.parametrize("space", ["fine_tuned", "vgg", "dre_net", "dre_net_pca_knn"])
def test_sultans_recipe_drops_the_rate_after_ten_of_thirteen_epochs(space):
    recipe = recipe_of(space, "paper")
    assert (recipe.optimizer, recipe.batch_size, recipe.momentum, recipe.weight_decay) == ("sgd", 10, 0.9, 0.0001)
    defaults = shipped_space(space, "paper").defaults
    assert [defaults[name] for name in ("layers", "image_size", "test_views", "label_smoothing")] == ["all", 224, 1, 0]
    rates = [recipe.rate(step, 1991) for step in range(recipe.epochs * 1991)]
    assert rates == [0.001] * 10 * 1991 + [0.0001] * 3 * 1991


def test_the_other_published_schedules():
    softmax = recipe_of("softmax", "paper")
    assert (softmax.optimizer, softmax.batch_size, softmax.epochs) == ("adam", 8, 25)
    assert {softmax.rate(step, 60) for step in range(25 * 60)} == {2e-5}
    assert shipped_space("dre_net_e2e", "paper").defaults["epochs"] == 7
    assert shipped_space("dre_net", "paper").defaults["head_epochs"] == 9


def test_rates_rise_through_the_layers_and_a_clipped_step_is_no_longer_than_its_limit():
    def step(**changes):
        torch.manual_seed(0)
        network = nn.Sequential(*(nn.Linear(4, 4, bias=False) for _ in range(10)))
        recipe = recipe_of("fine_tuned", "paper", weight_decay=0)
        before = torch.stack([weights.detach().clone() for weights in network.parameters()])
        Stepper(network, recipe, CPU, StepOptions(**changes))([1000 * torch.ones(2, 4)], torch.tensor([0, 0]), 1.0)
        return (torch.stack(list(network.parameters())).detach() - before).norm(dim=(1, 2))

    assert (step(lowest_rate=0.1) / step()).numpy() == pytest.approx(np.geomspace(0.1, 1, 10), rel=0.01)
    assert step(clip=0.01).norm() == pytest.approx(0.01, rel=0.01) and step().norm() > 0.1
