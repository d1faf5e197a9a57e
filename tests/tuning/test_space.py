from pathlib import Path

import pytest

from bench import BenchError
from bench.tuning.space import Range
from bench.tuning.space_files import SHIPPED, own_space, shipped_space
from helpers import code_blocks, plan_of


def own(text, base="fine_tuned"):
    Path("space.yaml").write_text(text)
    return own_space(Path("space.yaml"), "quick", shipped_space(base, "quick"))[0]


def test_only_what_a_users_space_names_is_tuned():
    space = own("metric: macro_f1\nparams:\n  lr: {low: 1e-5, high: 1, log: true}\n  epochs: 3\n")
    assert space.tuned == {"lr": Range(default=0.0003, low=1e-5, high=1.0, log=True)}
    assert (space.metric, space.trials) == ("macro_f1", 3)
    assert (space.defaults["epochs"], space.defaults["weight_decay"]) == (3, 0.01)


def test_the_documented_space_is_valid():
    assert own(code_blocks("docs/tuning.md", "yaml")[0]).tuned.keys() == {"lr", "epochs"}


def test_a_shipped_file_is_a_valid_starting_point():
    assert own((SHIPPED / "dre_net.yaml").read_text(), "dre_net") == shipped_space("dre_net", "quick")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("params: {epoch: 3}", "Did you mean epochs"),
        ("params: {lr: {low: 1, high: 0.1}}", "must be below high"),
        ("params: {lr: {low: 0.01, high: 0.1}}", "the default"),
        ("params: {lr: {low: 0, high: 0.1, log: true}}", "above 0"),
        ("params: {lr: {min: 0, high: 0.1}}", "low"),
        ("params: {lr: [0.1, 0.2]}", "default, choices"),
        ("params: {lr: .nan}", "finite"),
        ("params: {epochs: 2.5}", "integer"),
        ("params: {optimizer: {choices: [sgd]}}", "one of the choices"),
        ("metric: area", "balanced_accuracy"),
        ("lr: 0.1", "It takes `params`"),
        ("params: {lr: ", "not valid YAML"),
        ("", "not a valid search space"),
    ],
)
def test_an_invalid_space_names_the_file_and_the_fault(text, cause):
    with pytest.raises(BenchError, match=f"space.yaml.*{cause}"):
        own(text)


def test_set_values_take_their_parameters_types():
    given = {"C": "1e-3", "max_iter": "5", "normalise": "True", "class_weight": "none", "weights": "none"}
    defaults = shipped_space("lr", "quick").overridden(given).defaults
    assert [defaults[name] for name in given] == [0.001, 5, True, None, "none"]


def test_a_space_extends_a_file_beside_it_or_a_shipped_one():
    Path("spaces").mkdir()
    Path("spaces/base.yaml").write_text("extends: fine_tuned.yaml\nparams: {momentum: 0.5}")
    space = own("extends: spaces/base.yaml\nparams: {max_steps: 3}")
    assert (space.defaults["momentum"], space.defaults["max_steps"]) == (0.5, 3) and "lr" in space.tuned
    Path("spaces/base.yaml").write_text("extends: ../space")
    for name, cause in (
        ("space.yaml", "extends itself"),
        ("spaces/base", "extends itself"),
        ("absent", "no file beside"),
    ):
        with pytest.raises(BenchError, match=cause):
            own(f"extends: {name}")


@pytest.mark.parametrize(("trials", "expected"), [(None, 20), (3, 3)])
def test_a_file_with_only_a_metric_tunes_the_usual_ranges_by_it(small, trials, expected):
    Path("space.yaml").write_text("metric: macro_f1")
    usual, own = (
        plan_of("resnet18_lr", None, small, "cv2", "quick", trials, space=space).spec for space in (None, "space.yaml")
    )
    assert (own.metric, own.trials, own.space) == ("macro_f1", expected, usual.space)


@pytest.mark.parametrize(
    "options",
    [
        {"budget": "paper", "trials": 5},
        {"budget": "paper", "space": {"metric": "macro_f1"}},
        {"trials": 5, "space": {"params": {"C": 1}}},
        {"space": {"trials": 5, "params": {"C": 1}}},
        {"trials": 5, "set": {"C": 1, "pooling": "avg", "class_weight": None}},
    ],
)
def test_tuning_that_was_asked_for_and_cannot_happen_is_refused(small, options):
    with pytest.raises(BenchError, match="every parameter is fixed"):
        plan_of("resnet18_lr", data=small, protocol="cv2", **{"budget": "quick"} | options)
