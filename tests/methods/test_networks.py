import time
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

import bench
from bench.engine.training import loop
from bench.methods.base import PrunedError
from bench.methods.lookup import create_method, find_method
from bench.methods.networks import training
from bench.methods.networks.fine_tuned import FineTuned
from bench.methods.networks.network import NetworkConfig
from bench.runner.plan import usual_space
from bench.tuning import scoring
from helpers import FIRST_FOLD, TINY_NETWORK, context_with, load, outcome


def test_a_network_learns_the_phantoms(unmeasured):
    result = bench.run(
        "resnet18", data="phantoms", trials=0, set={"image_size": 96, "epochs": 6, "views": 6}, **FIRST_FOLD
    )
    assert result.metrics["accuracy"] > 0.8


def test_trials_rescue_a_rate_that_is_thirty_times_too_low(unmeasured):
    usual = usual_space(find_method("resnet18"), "quick").tuned["lr"]
    options = {"data": "phantoms", "set": {"image_size": 64, "epochs": 4, "views": 4}, **FIRST_FOLD}
    space = {
        "params": {"lr": {"default": usual.default / 30, "low": usual.default / 30, "high": usual.high, "log": True}}
    }
    good = bench.run("resnet18", trials=0, **options)
    bad, rescued = (bench.run("resnet18", space=space, trials=trials, **options) for trials in (0, 3))
    assert bad.metrics["accuracy"] < good.metrics["accuracy"] - 0.1
    assert rescued.metrics["accuracy"] > good.metrics["accuracy"] - 0.02


def test_the_final_fit_starts_from_the_mean_of_the_good_trials_weights(small, monkeypatch):
    starts, ends, train = [], [], training.train

    def spy(network, *given, **named):
        starts.append(network.classifier.weight.detach().clone())
        history = train(network, *given, **named)
        ends.append(network.classifier.weight.detach().clone())
        return history

    monkeypatch.setattr(training, "train", spy)
    space = {"params": {"weight_decay": {"default": 0.5, "choices": [0.5, 0.6]}}}
    monkeypatch.setattr(scoring, "leads", lambda *_: False)
    bench.run("test_resnet", data=small, space=space, trials=2, set=TINY_NETWORK, force=True, **FIRST_FOLD)
    assert len(starts) == 3 and not torch.equal(ends[0], ends[1])
    assert torch.allclose(starts[2], (ends[0] + ends[1]) / 2, rtol=0, atol=1e-8)


def test_dre_nets_backbones_serve_other_methods_without_changing_their_results(
    small, start_afresh, monkeypatch, unmeasured
):
    options = {"data": small, "trials": 2, "set": TINY_NETWORK, **FIRST_FOLD}
    start_afresh("alone")
    alone = bench.run("resnet50", **options)
    start_afresh("after")
    dre_net = bench.run("dre_net", **options)
    fits, train = [], training.train
    monkeypatch.setattr(
        training, "train", lambda *given, **named: fits.append(named["watch"]) or train(*given, **named)
    )
    after = bench.run("resnet50", **options)
    assert outcome(after) == outcome(alone)
    assert dre_net.folds[0].trials[1].params.items() >= after.folds[0].trials[1].params.items()
    assert not any(fits)  # no trial was trained again; the final fit is, if another trial won
    assert after.folds[0].trials[0].seconds > 0.2 * alone.folds[0].trials[0].seconds  # and its cost still counts


def test_a_weights_file_stands_in_for_a_download(small, start_afresh, tmp_path, unmeasured):
    start_afresh("user")
    torch.manual_seed(1)
    save_file(timm.create_model("resnet18").state_dict(), tmp_path / "secret.safetensors")
    values = TINY_NETWORK | {"max_steps": 1, "layers": "last", "optimizer": "sgd", "batch_size": 4, "views": 1}
    given, random = (
        bench.run("resnet18", data=small, trials=0, set=values | {"weights": weights}, **FIRST_FOLD)
        for weights in (tmp_path / "secret.safetensors", "none")
    )
    assert given.spec.space["weights"].startswith("sha256-")
    assert "secret" not in given.model_dump_json()
    assert given.folds[0].probabilities != random.folds[0].probabilities


def test_balance_gives_a_rare_class_its_share(small):
    data = load(small).labelled
    alike = data.take([0] * 32)
    alike = replace(alike, labels=(np.arange(32) < 4).astype(int), n_classes=2)
    info, values = find_method("auto"), TINY_NETWORK | {"depth": 0, "epochs": 6, "batch_size": 32, "views": 1}
    params = (
        usual_space(info, "quick").defaults
        | values
        | {"lr": 0.001, "label_smoothing": 0, "rotation": 0, "shift": 0, "zoom": 0, "gamma": 0}
    )
    configs = [create_method(info).configure(params | {"balance": balance}) for balance in (0, 1)]
    rare = [training.fine_tune(config, alike, context_with(), "1").scores(alike.images)[0, 1] for config in configs]
    assert rare[0] < 0.3 < 0.4 < rare[1] < 0.6


def test_a_resumed_fit_is_charged_for_its_work_before_the_stop(small, start_afresh, tmp_path, monkeypatch):
    def dawdle_then_stop(stage, epoch, values, watched):
        if epoch == 2:
            raise InterruptedError
        time.sleep(2)

    start_afresh("user")
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 1)
    info, data, charges = find_method("test_resnet"), load(small).labelled, []
    params = usual_space(info, "quick").defaults | TINY_NETWORK
    context = context_with(scratch=tmp_path, charge=charges.append)
    with pytest.raises(InterruptedError):
        FineTuned(info).fit(data, params, replace(context, report=dawdle_then_stop))
    FineTuned(info).fit(data, params, context)
    FineTuned(info).fit(data, params, replace(context, seed=1))
    assert [seconds > 0 for seconds in charges] == [False, True, False]


@pytest.mark.parametrize(("stop", "kept"), [(PrunedError, 0), (InterruptedError, 1)])
def test_a_checkpoint_is_kept_only_for_a_fit_that_may_go_on(small, start_afresh, tmp_path, monkeypatch, stop, kept):
    def report(*_):
        assert list(tmp_path.glob("*.checkpoint"))
        raise stop

    start_afresh("user")
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    info, context = find_method("test_resnet"), context_with(scratch=tmp_path, report=report)
    with pytest.raises(stop):
        FineTuned(info).fit(load(small).labelled, usual_space(info, "quick").defaults | TINY_NETWORK, context)
    assert len(list(tmp_path.glob("*.checkpoint"))) == kept


@pytest.mark.parametrize(
    ("aug", "views", "steps"), [("ria", 2, 8), ("ria", 37, 148), ("shift", 2, 8), ("shift", 37, 16)]
)
def test_views_is_heeded_when_every_layer_trains(small, start_afresh, monkeypatch, aug, views, steps):
    start_afresh("user")
    taken = []
    monkeypatch.setattr(loop.Stepper, "_step", lambda stepper, *_: taken.append(stepper.totals.add_(1)))
    info = find_method("test_resnet")
    params = usual_space(info, "paper").defaults | TINY_NETWORK | {"epochs": 1, "views": views}
    FineTuned(info).fit(load(small).labelled, params, context_with(aug=aug))
    assert len(taken) == steps


def test_a_cached_fit_serves_only_the_same_versions_and_defaults(small, start_afresh, monkeypatch):
    start_afresh("user")
    fits, train = [], training.train
    monkeypatch.setattr(training, "train", lambda *given, **named: fits.append(1) or train(*given, **named))
    info, data = find_method("test_resnet"), load(small).labelled
    params = usual_space(info, "paper").defaults | TINY_NETWORK  # it leaves `clip` to its default

    def trains(info=info, **context):
        fits.clear()
        FineTuned(info).fit(data, params, context_with(**context))
        return bool(fits)

    class OtherDefaults(NetworkConfig, frozen=True):
        clip: float = 0.5

    assert [trains(), trains()] == [True, False]
    assert trains(reuse_fits=False)
    assert trains(replace(info, version="2"))
    monkeypatch.setattr(timm, "__version__", "99")
    assert [trains(), trains()] == [True, False]
    monkeypatch.setattr(FineTuned, "config_class", OtherDefaults)
    assert trains()
