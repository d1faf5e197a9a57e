"""Every tensor of a backbone comes from the user's file, or the file is refused."""

import pytest
import timm
import torch
import torchvision

import bench
from bench import BenchError
from bench.engine.tensorfile import prefixed
from helpers import BRIEF_RUN, TINY, backbone_of


def trained(name, create=timm.create_model, **options):
    """A state dict in which no tensor has its initial value."""
    torch.manual_seed(1)
    state = create(name, **options).state_dict()
    return {
        key: value + torch.rand(value.shape) if value.is_floating_point() else value for key, value in state.items()
    }


def loaded(name, checkpoint):
    torch.save(checkpoint, "weights.pth")
    return backbone_of(name, 160, "weights.pth").model.state_dict()


SAVED_AS = {
    "plain": lambda state: state,
    "model.": lambda state: prefixed("model.", state),
    "module.": lambda state: prefixed("module.", state),
    "backbone. beside a head": lambda state: prefixed("backbone.", state) | {"head.weight": torch.ones(2, 3)},
    "Lightning": lambda state: {"epoch": 3, "state_dict": prefixed("model.encoder.", state)},
    "a training script's": lambda state: {"epoch": 3, "model_state_dict": state, "optimizer": {"param_groups": []}},
    "without counters": lambda state: {key: value for key, value in state.items() if "tracked" not in key},
}


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_is_loaded_whole_whatever_its_prefix(name, form):
    state = trained(name, num_classes=7)
    ours = loaded(name, SAVED_AS[form](state))
    torch.testing.assert_close(ours, {key: state[key] for key in ours}, rtol=0, atol=0)


def test_a_file_under_another_librarys_names_is_loaded_as_timm_renames_it():
    state = trained("densenet121", torchvision.models.get_model)
    old_names = {key.replace("norm1.", "norm.1."): value for key, value in state.items()}
    ours = loaded("densenet121", prefixed("net.", old_names))
    torch.testing.assert_close(ours, {key: state[key] for key in ours}, rtol=0, atol=0)


def without(state, part):
    return {key: value for key, value in state.items() if part not in key}


@pytest.mark.parametrize(
    ("name", "checkpoint", "cause"),
    [
        ("resnet34", lambda: trained("resnet18"), "lacks 80 of its 180 tensors, such as layer1.2"),
        ("resnet18", lambda: trained("resnet34"), "deeper network, with layers such as layer1.2"),
        ("resnet18", lambda: trained("test_resnet"), "check that they are its own"),
        ("test_resnet", lambda: trained("test_vit"), "lacks"),
        ("test_vit", lambda: trained("test_resnet"), "lacks"),
        ("test_resnet", lambda: {"epoch": 3}, "holds no weights"),
        (
            "test_resnet",
            lambda: prefixed("model.", without(trained("test_resnet"), "layer4.0.bn1.running_var")),
            "lacks 1 of",
        ),
        (
            "test_resnet",
            lambda: prefixed("a.", state := trained("test_resnet")) | prefixed("b.", state),
            r"a\.\* and b",
        ),
        (
            "test_resnet",
            lambda: trained("test_resnet") | {"bn1.bias": torch.full((32,), torch.nan)},
            "NaN, in bn1.bias",
        ),
    ],
)
def test_a_file_that_is_not_the_whole_backbone_is_refused(name, checkpoint, cause):
    with pytest.raises(BenchError, match=cause):
        loaded(name, checkpoint())


def test_a_run_with_a_prefixed_file_scores_as_with_the_plain_one_and_a_wrong_file_stores_nothing(small):
    def run(checkpoint):
        torch.save(checkpoint, "weights.pth")
        return bench.run("test_resnet_lr", data=small, set=TINY | {"weights": "weights.pth"}, **BRIEF_RUN)

    with pytest.raises(BenchError, match="lacks"):
        run(timm.create_model("test_vit").state_dict())
    assert not bench.status()
    state = timm.create_model("test_resnet").state_dict()
    plain, wrapped = run(state), run(prefixed("model.", state))
    assert plain.folds[0].probabilities == wrapped.folds[0].probabilities
    assert plain.spec.method_version == "1.1"  # a result of version 1 may have come from random weights
