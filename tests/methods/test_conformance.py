"""What every registered method must do. Images are small, weights are random, and VGG-19 is narrowed."""

import numpy as np
import pytest

from bench.engine.cache import Cache
from bench.methods.lookup import create_method, find_method
from bench.methods.registry import BUILT_IN
from bench.runner.plan import usual_space
from helpers import context_with, load

BRIEF = {
    "image_size": 32,
    "epochs": 1,
    "batch_size": 4,
    "views": 2,
    "head_epochs": 1,
    "n_estimators": 5,
    "portfolio": "tiny,tiny_crop,dino",
}
TIMM = ["convnext_atto", "test_vit", "test_efficientnet_lr", "test_vit_knn"]


def brief_params(info, budget):
    params = usual_space(info, budget).defaults
    steps = 2 if budget == "quick" else 1  # the fit that must repeat also uses its optimiser's state
    brief = BRIEF | {"weights": ",".join(["none"] * len(info.backbones)), "max_steps": steps}
    return params | {name: value for name, value in brief.items() if name in params}


@pytest.fixture
def parts(small, monkeypatch):
    """No trained network is cached, so that a second fit is really made."""
    put = Cache.put
    monkeypatch.setattr(Cache, "put", lambda cache, key, tensors: "output" in tensors and put(cache, key, tensors))
    data = load(small).labelled
    by_class = np.argsort(data.labels, kind="stable").reshape(4, -1)
    return data.take(by_class[:, :3].ravel()), data.take(by_class[:, 3]).images


@pytest.mark.parametrize("name", [*BUILT_IN, *TIMM])
def test_a_method_fits_gives_valid_outputs_and_repeats(name, parts, narrow_vggs):
    train, test = parts
    info = find_method(name)
    method = create_method(info)

    def scores(budget, aug=info.augs[0]):
        model = method.fit(train, brief_params(info, budget), context_with(aug=aug, seed=3))
        if method.embeds and budget == "standard":
            embeddings = model.embed(test)
            assert embeddings.ndim == 2 and len(embeddings) == len(test) and np.isfinite(embeddings).all()
        return model.checked_scores(test, 4)

    assert np.array_equal(scores("quick"), scores("quick"))
    scores("standard", info.augs[-1] if info.head else "random" if info.backbones else "none")
    scores("paper", "shift" if name == "dre_net" else info.augs[0])


@pytest.mark.parametrize("budget", ["quick", "standard", "paper"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_method_takes_all_of_its_search_space(name, budget):
    info = BUILT_IN[name]
    space, method = usual_space(info, budget), create_method(info)
    for params in space.extremes():
        method.check(params)
    assert bool(space.tuned) == (budget != "paper" and name != "majority")
    if info.head:
        assert space.trials == {"quick": 20, "standard": 50, "paper": 0}[budget]
    elif space.tuned:  # trials, on three quarters of the images, train for no longer than the final fit does
        values = space.defaults
        networks = len(values.get("portfolio", "").split(","))
        assert 0 < space.trials * values["trial_epochs"] * 0.75 <= values["epochs"] * networks


@pytest.mark.parametrize(
    ("name", "stranger"), [("resnet18", "depth"), ("dre_net", "max_pool"), ("densenet201_lr", "components")]
)
def test_a_method_refuses_a_parameter_that_it_does_not_use(name, stranger):
    info = BUILT_IN[name]
    with pytest.raises(ValueError, match=stranger):
        create_method(info).check(usual_space(info, "quick").defaults | {stranger: 1})
