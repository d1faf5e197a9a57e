import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch

import bench
from bench.api import suites
from bench.methods.registry import BUILT_IN
from bench.results.command import command_for
from helpers import BRIEF_RUN, TINY, as_options, cli, file_server, free_port, fresh_cli


def test_methods_lists_the_registry_without_heavy_imports():
    assert [method["name"] for method in json.loads(cli("methods", "--json").stdout)] == list(BUILT_IN)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bench", "methods"], capture_output=True, text=True, check=True
    )
    assert "dre_net_pca_knn" in done.stdout
    assert not any(f" {library}\n" in done.stderr for library in ("torch", "numpy", "mlflow"))


def test_the_version_is_the_installed_one():
    assert cli("--version").stdout.split() == ["implant-bench", version("implant-bench")]


def test_run_prints_only_json_and_its_printed_command_is_the_same_run(small):
    values = TINY | {"class_weight": "none", "C": "1e-2"}
    options = ["--protocol", "cv2", "--trials", 2, "--seed", 3, *as_options(values)]
    done = cli("run", "--method", "resnet18_lr", "--data", small, *options, "--json", "--no-track")
    result = json.loads(done.stdout)
    assert result.keys() >= {"format", "id", "classes", "spec", "metrics", "folds"}
    assert "2 fold(s) to run" in done.stderr
    again = shlex.split(command_for(bench.status()[0].spec).replace("YOUR_DATA", str(small)))[1:]
    assert "Already finished" in cli(*again, "--no-track").stderr
    assert result["id"] in cli("status").stdout


def test_a_dry_run_shows_the_plan_and_stores_nothing(workspace):
    plan = cli("run", "--method", "resnet18", "--data", "phantoms", "--budget", "paper", *as_options(TINY), "--dry-run")
    assert "10 fold(s) to run" in plan.stderr and "roughly" in plan.stderr
    assert not workspace.exists()


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("--method dre_nett", "Did you mean dre_net?"),
        ("--method majority --aug ria", "Choose from: none"),
        ("--method majority --budget quick --data absent", "takes a folder, a zip"),
        ("--method majority --budget huge", "'quick', 'standard' or 'paper'"),
        ("--method majority --folds 0", "explicit --budget"),
        ("--method majority --budget quick --folds 10", "from 0 to 9"),
        ("--method majority --budget quick --folds a", "numbers separated by commas"),
        ("--method resnet18 --budget quick --space space.yaml", "must be below high"),
        ("--method resnet18 --budget quick --set epochs", "KEY=VALUE"),
        ("--method resnet18 --budget quick --set epoch=3", "Did you mean epochs?"),
        ("--method resnet18 --budget quick --set epochs=0", "greater than or equal to 1"),
        ("--method resnet18 --budget quick --set weights=absent.pth", "Give a file, or 'none'"),
        pytest.param(
            "--method majority --device cuda",
            "one of:",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU"),
        ),
    ],
)
def test_a_mistake_gets_one_message_naming_the_fix(arguments, fix, monkeypatch):
    monkeypatch.setenv("BENCH_DATA", "phantoms")
    Path("space.yaml").write_text("params: {lr: {low: 1, high: 0.1}}")
    done = cli("run", *arguments.split(), status=2)
    assert done.stderr.count("Error:") == 1 and fix in done.stderr.splitlines()[-1]
    assert not done.stdout and not bench.status()


def test_a_value_that_a_head_refuses_names_the_fix(small):
    with pytest.raises(bench.BenchError, match="Change --set or --space"):
        bench.run("resnet18_lr", data=small, set=TINY | {"C": -1}, **BRIEF_RUN)
    assert not bench.status()


def test_unreachable_weights_are_an_error_before_any_training(small, start_afresh, tmp_path):
    start_afresh("user")
    with file_server(tmp_path) as hub:  # a hub that has nothing
        environment = os.environ | {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path / "hub")}
        done = fresh_cli("run", "--method", "resnet18", "--data", small, "--protocol", "cv2", status=2, env=environment)
    assert "--set weights=FILE" in done.stderr.splitlines()[-1] and "to run" not in done.stderr


def test_only_the_demo_turns_to_phantoms_and_it_says_so(monkeypatch, capsys):
    monkeypatch.setenv("BENCH_UCI_URL", f"http://127.0.0.1:{free_port()}/xrays.zip")
    read_suite, smaller = suites.read_suite, {"trials": 1, "protocol": "cv2", "workers": 1}

    def read_smaller(name, options):
        requests = read_suite(name, options | smaller)
        for request in requests[1:]:
            request.set.update(image_size=32)
        return requests

    monkeypatch.setattr(suites, "read_suite", read_smaller)
    board = bench.demo()
    assert "goes on with generated phantoms" in capsys.readouterr().err
    assert (board.dataset, len(board.tables[0].rows), board.tables[0].rows[-1].name) == ("phantoms", 4, "majority+none")
    assert "Cannot download the X-rays" in cli("run", "--method", "majority", "--budget", "quick", status=2).stderr


def test_predicting_with_a_linear_head_imports_neither_torchs_compiler_nor_scikit_learn(small):
    model = bench.fit("test_resnet_lr", data=small, set=TINY, **BRIEF_RUN).folder
    command = [sys.executable, "-X", "importtime", "-m", "bench", "predict", model, small / "Finned", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    slow = {"torch._dynamo.eval_frame", "sympy", "sklearn", "skops", "pandas"}
    assert "timm.layers" in imported and not imported & slow
    expected = bench.predict(model, small / "Finned").predictions
    assert json.loads(finished.stdout)["predictions"] == [vars(one) for one in expected]


COMPILING_AFTER_A_QUICK_START = """
import sys
from bench.cli.quick_start import with_quick_start

def command(trust_code):
    import timm, torch
    assert "torch._dynamo" not in sys.modules
    network = timm.create_model("test_resnet").eval()
    torch.optim.SGD(network.parameters())
    pixels = torch.rand(1, 3, 32, 32)
    assert torch.equal(torch.compile(network.conv1, backend="eager")(pixels), network.conv1(pixels))

with_quick_start(command)(trust_code=False)
"""


def test_torchs_compiler_and_optimisers_still_work_after_a_quick_start():
    subprocess.run([sys.executable, "-c", COMPILING_AFTER_A_QUICK_START], check=True)


INTERRUPTED_IMPORT = """
import signal, sys
from bench.cli.app import main

def interrupt_once(event, arguments, done=[]):
    if event == "import" and arguments[0] == "mlflow.entities.span" and not done:
        done.append(True)
        signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt_once)
main()
"""


def test_ctrl_c_while_mlflow_is_being_imported_stops_the_run_quietly(small):
    command = [sys.executable, "-c", INTERRUPTED_IMPORT, "run", "--method", "majority", "--data", small]
    stopped = subprocess.run([*command, "--protocol", "cv2"], capture_output=True, text=True, check=False)
    assert stopped.returncode == 130
    assert "Traceback" not in stopped.stderr and "MLflow" not in stopped.stderr
