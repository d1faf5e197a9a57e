"""What is decided from a machine's description. Training on a card is in tests/devices."""

import os
from pathlib import Path

import pytest
import torch
from torch import nn

import bench
from bench import BenchError
from bench.engine import devices, runtime, views
from bench.engine.backbones import backbone, inference
from bench.engine.training import cuda_graph
from bench.errors import is_out_of_memory
from bench.methods.lookup import create_method, find_method
from bench.runner import cluster
from bench.runner.job import Job
from bench.runner.plan import make_plan, usual_space
from bench.runner.request import Request
from helpers import TINY, TINY_NETWORK, context_with, here, load, plan_of, runtime_with


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    """No card, no driver, and nothing said yet."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(devices.platform, "system", lambda: "Linux")
    monkeypatch.setattr(devices, "_PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices._say_once.cache_clear()


def with_cards(monkeypatch, *capabilities, built=("sm_75", "sm_80", "sm_90", "compute_90")):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda at: capabilities[getattr(at, "index", at)])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda at: f"Card {at}")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))


def with_driver(script):
    Path("nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod("nvidia-smi", 0o755)  # noqa: PTH101


def test_a_card_without_kernels_is_named_once_and_left_out(monkeypatch, capsys):
    with_cards(monkeypatch, (7, 0), (8, 6), (12, 0))
    assert devices.choose_devices(None) == devices.choose_devices("cuda") == ["cuda:1", "cuda:2"]
    (line,) = capsys.readouterr().err.splitlines()
    assert "Card 0" in line and "7.0" in line and "Install a build" in line
    with pytest.raises(BenchError, match=r"no kernels.*one of: cuda:1, cuda:2, cpu"):
        devices.choose_devices("cuda:0")


def test_a_card_newer_than_the_build_leaves_the_cpu_and_its_budget(monkeypatch, small):
    with_cards(monkeypatch, (12, 0), built=["sm_90"])
    assert devices.choose_devices(None) == ["cpu"]
    assert plan_of("majority", data=small, protocol="cv2").spec.budget == "quick"


@pytest.mark.parametrize(
    ("driver", "build", "cause"),
    [
        ("echo 'RTX 3060, 470.82'", None, "RTX 3060 is not used.*built without CUDA. Install a CUDA build"),
        ("echo 'RTX 3060, 470.82'", "13.0", "built for CUDA 13.0.*driver 470.82. Update the driver"),
        ("exit 9", "13.0", "driver does not answer. Install the driver"),
    ],
)
def test_a_card_that_torch_cannot_see_gets_its_cause_and_fix(driver, build, cause, monkeypatch, capsys):
    Path("pci/0").mkdir(parents=True)
    Path("pci/0/vendor").write_text("0x10de\n"), Path("pci/0/class").write_text("0x030200\n")
    with_driver(driver)
    monkeypatch.setattr(torch.version, "cuda", build)
    with pytest.raises(BenchError, match=cause):
        devices.choose_devices("cuda")
    assert devices.choose_devices(None) == ["cpu"]
    assert capsys.readouterr().err.count("is not used") == 1


def test_nothing_is_said_of_a_card_that_is_absent_hidden_or_declined(monkeypatch, capsys):
    devices.choose_devices(None)
    with_driver("echo 'RTX 3060, 470.82'")
    devices.choose_devices("cpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    devices.choose_devices(None)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("capability", "precision", "name"),
    [((7, 5), "auto", "float16"), ((8, 0), "auto", "bfloat16"), ((7, 5), "fp32", "float32"), ((8, 0), "fp32", "tf32")],
)
def test_a_cards_precision_is_named_as_what_it_is(capability, precision, name, monkeypatch):
    with_cards(monkeypatch, capability)
    card = torch.device("cuda:0")
    assert runtime.precision_name(card, runtime.choose_dtype(card, precision)) == name


def test_a_mac_defaults_to_quick_and_its_ray_node_runs_on_mps(monkeypatch, small):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    request = Request("majority", data=small, protocol="cv2")
    assert make_plan(here(), request).spec.budget == "quick"
    monkeypatch.setattr(cluster, "run_fold", lambda job, fold, device, *_: device)
    events = type("Events", (), {"actor": property(lambda self: self), "put": property(lambda self: self), "remote": 0})
    assert cluster.gpu_share(1, request) == 1  # Ray counts a Mac's GPU
    assert cluster._run(Job.of(plan_of(**vars(request))), {}, 0, request.device, events()) == "mps"


def test_on_ray_a_hybrid_waits_for_a_card_only_if_told_to():
    assert [cluster.gpu_share(1, Request("a", device=name), fits_on_cpu=True) for name in (None, "cuda")] == [0, 1]


@pytest.mark.parametrize(("name", "layers"), [("densenet121", "all"), ("densenet121", "last"), ("resnet18", "all")])
def test_in_the_layout_of_mps_no_norm_or_pooling_meets_channels_last(name, layers, small, start_afresh, monkeypatch):
    info, data = find_method(name), load(small, 64).labelled.take(range(8))
    params = usual_space(info, "quick").defaults | TINY_NETWORK | {"image_size": 64, "precision": "fp32"}
    params |= {"layers": layers, "optimizer": "sgd", "epochs": 1}
    expected = create_method(info).fit(data, params, context_with()).scores(data.images)

    start_afresh("mac")
    layout, contiguous = runtime.memory_format(torch.device("mps")), []
    for module in (backbone, inference, cuda_graph, views):
        monkeypatch.setattr(module, "memory_format", lambda device: layout)
    monkeypatch.setattr("bench.engine.training.step.as_stored", lambda tensor: tensor)

    def look(module, inputs, output):
        if isinstance(module, nn.BatchNorm2d | nn.AvgPool2d | nn.MaxPool2d) and output.requires_grad:
            contiguous.append(inputs[0].is_contiguous())

    with nn.modules.module.register_module_forward_hook(look):
        scores = create_method(info).fit(data, params, context_with(fast_paths=frozenset())).scores(data.images)
    assert contiguous and all(contiguous)
    assert scores == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("built_with_cuda", [False, True])
def test_xgboost_fits_on_the_card_where_its_build_can(built_with_cuda, small, monkeypatch):
    import xgboost

    devices_used, fit = [], xgboost.XGBClassifier.fit
    monkeypatch.setattr(xgboost, "build_info", lambda: {"USE_CUDA": built_with_cuda})
    on_cpu = runtime_with()
    monkeypatch.setattr(runtime.Runtime, "of", lambda *_: on_cpu)

    def fit_here(classifier, *data):
        devices_used.append(classifier.device)
        return fit(classifier.set_params(device="cpu"), *data)

    monkeypatch.setattr(xgboost.XGBClassifier, "fit", fit_here)
    info = find_method("test_resnet_xgb")
    create_method(info).fit(
        load(small).labelled, usual_space(info, "quick").defaults | TINY, context_with(device="cuda:1")
    )
    assert devices_used == ["cuda:1" if built_with_cuda else None]


def really_raised(allocate):
    with pytest.raises((MemoryError, RuntimeError)) as caught:
        allocate()
    return caught.value


def test_every_librarys_lack_of_memory_is_known_as_one():
    assert is_out_of_memory(really_raised(lambda: torch.empty(2**55)))
    assert is_out_of_memory(really_raised(lambda: bytearray(2**55)))
    assert is_out_of_memory(RuntimeError("MPS backend out of memory (MPS allocated: 17.9 GB)"))
    assert is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"))
    assert not is_out_of_memory(really_raised(lambda: torch.ones(2) @ torch.ones(3)))
    assert not is_out_of_memory(bench.BenchError("Fold 0 ran out of memory."))
