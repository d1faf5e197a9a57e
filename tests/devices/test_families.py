"""Every family of methods on a card: tuned, pruned, resumed, saved and predicted, against the CPU's result."""

import numpy as np
import pytest
import torch
from timm.models import convnext, densenet, resnet

import bench
from bench.engine.runtime import choose_dtype
from bench.engine.training import loop
from bench.engine.training.step import Stepper
from bench.methods.networks import training
from bench.runner import execute, preflight
from bench.runner.job import Job, run_fold
from bench.runner.plan import make_plan
from bench.runner.request import Request
from bench.tuning import study
from helpers import TINY, here, plan_of, write_phantoms

# SGD, since Adam turns the rounding of a vanishing gradient into a whole step.
NETWORK = {"image_size": 32, "epochs": 2, "views": 2, "batch_size": 6, "optimizer": "sgd"}
BRIEF = TINY | NETWORK | {"image_size": 64}
FAMILIES = {
    "majority": ("majority", {}),
    "later half": ("test_resnet", BRIEF),
    "every layer": ("test_resnet", BRIEF | {"layers": "all"}),
    "transformer": ("test_vit", BRIEF),
    "dre_net": ("dre_net", BRIEF | {"head_epochs": 2}),
    "dre_net_e2e": ("dre_net_e2e", BRIEF),
    "dre_net_pca_knn": ("dre_net_pca_knn", BRIEF),
    "auto": ("auto", BRIEF | {"members": 2, "depth": 1, "trial_epochs": 2, "balance": 0.5, "batch_size": 4}),
    "linear head": ("test_resnet_lr", TINY),
    "neighbours": ("test_resnet_knn", TINY),
    "boosted head": ("test_resnet_xgb", TINY | {"n_estimators": 5}),
}
OPTIONS = {"protocol": "cv2", "budget": "quick", "track": False, "workers": 1}


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("data"), 12)


@pytest.fixture
def narrow_backbones(monkeypatch):
    """The same kinds of layer, but few and narrow: a simulated card is slow."""
    for module, name, shape in (
        (convnext, "_create_convnext", {"depths": (1, 1, 2, 1), "dims": (16, 16, 32, 32)}),
        (resnet, "_create_resnet", {"layers": (1, 1, 1, 1), "channels": (4, 4, 8, 8)}),
        (densenet, "_create_densenet", {"block_config": (1, 1, 1, 2), "growth_rate": 8}),
    ):
        create = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, create=create, shape=shape, **k: create(*a, **k | shape))


def probabilities(report):
    return np.array([list(one.probabilities.values()) for one in report.predictions])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_gives_the_cpus_result(family, data, start_afresh, monkeypatch, graphs, narrow_backbones):
    method, values = FAMILIES[family]
    options = OPTIONS | {"data": data, "trials": 3, "set": values | ({"precision": "fp32"} if values else {})}
    monkeypatch.setattr(study, "_checker", lambda trial, earlier: lambda *score: trial.number == 1)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    start_afresh("cpu")
    (expected,) = bench.run(method, device="cpu", folds=[0], **options).folds

    start_afresh("card")
    if is_network := "epochs" in values:
        with monkeypatch.context() as patch:
            patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
            patch.setattr(training, "report_epoch", interrupt)
            with pytest.raises(KeyboardInterrupt):
                bench.run(method, **options)
    (fold,) = bench.run(method, folds=[0], **options).folds
    assert fold.provenance.device == "cuda" and bool(graphs["with"]) == is_network
    if values:
        assert [trial.state for trial in fold.trials] == ["complete", "pruned", "complete"]
    assert fold.params == expected.params and fold.curves.keys() == expected.curves.keys()
    for name in (name for name in fold.curves if name.endswith("loss")):
        assert fold.curves[name] == pytest.approx(expected.curves[name], rel=0.01)
    assert_close(np.array(fold.probabilities), np.array(expected.probabilities), 0.05)

    bench.fit(method, "model", **options | {"trials": 0, "protocol": "holdout"})
    on_card, on_cpu = (probabilities(bench.predict("model", data, device=name)) for name in ("cuda", "cpu"))
    assert_close(on_card, on_cpu, 0.05)


def assert_close(probabilities, expected, share):
    """To a share of how much images differ. By the median, since trees and votes jump where a feature is rounded."""
    assert np.median(np.abs(probabilities - expected)) <= share * expected.std(axis=0).mean() + 1e-6


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_network_learns_in_the_cards_own_precision_which_is_recorded(graphs):
    values = {"image_size": 96, "epochs": 4, "views": 4, "batch_size": 12, "layers": "last", "lr": 0.001}
    (fold,) = bench.run("resnet18", data="phantoms", trials=0, set=values, folds=[0], **OPTIONS).folds
    assert fold.metrics["accuracy"] > 0.7 and graphs == {"with": 1}
    assert fold.provenance.precision == ("bfloat16" if torch.cuda.get_device_capability()[0] >= 8 else "float16")


def test_auto_tries_its_second_look_and_trains_every_network_with_a_graph(data, graphs, narrow_backbones):
    values = TINY | {"epochs": 1, "views": 1, "members": 1, "depth": 0, "trial_epochs": 1, "balance": 0.5}
    space = {"params": {"portfolio": "tiny,tiny_crop", "trial_member": {"choices": [1, 2]}}}
    result = bench.run("auto", data=data, protocol="holdout", trials=2, set=values, space=space, track=False)
    assert result.spec.budget == "standard" and "tiny_crop/loss" in result.folds[0].trials[1].curves
    assert graphs["with"] >= 3 and not graphs["without"]


def test_a_networks_time_is_estimated_from_steps_on_the_card(data):
    schedule = preflight.preflight(plan_of("test_resnet", data=data, set=BRIEF, budget="quick"), 10)
    assert schedule.devices[0] == "cuda:0" and schedule.own_seconds > 0 and schedule.card_share == 1


def test_running_out_of_the_cards_memory_fails_one_trial(data, monkeypatch):
    def step(stepper, inputs, labels, step=Stepper._step):
        if stepper.recipe.batch_size == 8:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        step(stepper, inputs, labels)

    monkeypatch.setattr(Stepper, "_step", step)
    space = {"params": {"batch_size": {"default": 8, "low": 4, "high": 8}}}
    (fold,) = bench.run("test_resnet", data=data, space=space, set=TINY | {"epochs": 1}, folds=[0], **OPTIONS).folds
    assert fold.trials[0].error == "out of memory" and fold.params["batch_size"] < 8


def test_a_plan_that_the_card_cannot_hold_is_refused(data):
    values = {"weights": "none", "layers": "all", "batch_size": 100_000}
    with pytest.raises(bench.BenchError, match=r"more than the GPU's \d+ GB.*batch_size"):
        bench.dry_run("resnet18", data=data, set=values, **OPTIONS)


def test_hybrids_take_as_many_folds_at_a_time_as_on_the_cpu(monkeypatch):
    monkeypatch.setattr(preflight.loky, "cpu_count", lambda **_: 6)

    def workers(method, device):
        request = Request(
            method,
            "ria",
            "phantoms",
            trials=500,
            set={"weights": "none", "image_size": 32},
            budget="quick",
            device=device,
        )
        return preflight.preflight(make_plan(here(), request), 10).workers

    assert workers("resnet18_mlp", "cuda:0") == workers("resnet18_mlp", "cpu") > 1
    assert workers("resnet18", "cuda:0") == 1


def test_a_hybrids_workers_find_its_features_cached_and_leave_the_card_alone(data, start_afresh, monkeypatch, tmp_path):
    start_afresh("cold")
    plan = plan_of("test_resnet_lr", "shift", data, "cv2", "quick", 4, TINY)
    execute._compute_features(plan, "cuda:0")
    move = torch.Tensor.to

    def to(tensor, *arguments, **options):
        moved = move(tensor, *arguments, **options)
        assert not moved.is_cuda
        return moved

    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.cuda, "set_device", pytest.fail)
    job = Job.of(plan, shared_seconds=100)
    fold = run_fold(job, 0, "cuda:0", tmp_path / "scratch", lambda event: None)
    assert fold.fit_seconds > 100
    assert fold.provenance.precision == str(choose_dtype(torch.device("cuda:0"), "auto")).removeprefix("torch.")
