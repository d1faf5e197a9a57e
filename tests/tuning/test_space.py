from pathlib import Path

import pytest

from bench import BenchError
from bench.tuning.space import Range
from bench.tuning.space_files import SHIPPED, own_space, shipped_space
from helpers import code_blocks


def own(text, base="fine_tuned"):
    Path("space.yaml").write_text(text)
    return own_space(Path("space.yaml"), "quick", shipped_space(base, "quick"))[0]


def test_only_what_a_users_space_names_is_tuned():
    space = own("metric: macro_f1\nparams:\n  lr: {low: 1e-5, high: 1, log: true}\n  epochs: 3\n")
    assert space.tuned == {"lr": Range(default=0.001, low=1e-5, high=1.0, log=True)}
    assert (space.metric, space.trials, space.defaults["epochs"], space.defaults["weight_decay"]) == (
        "macro_f1",
        4,
        3,
        0.01,
    )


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
        ("metric: auc", "balanced_accuracy"),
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
