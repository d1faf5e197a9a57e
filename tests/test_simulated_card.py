"""The device tests on a simulated card, which needs a process of its own."""

import os
import subprocess
import sys

import pytest
import torch

from helpers import ROOT


@pytest.mark.long
@pytest.mark.skipif(torch.cuda.is_available(), reason="they run on the real card")
@pytest.mark.skipif(torch.version.cuda is None, reason="the simulation needs a CUDA build of torch")
@pytest.mark.parametrize(
    ("major", "wanted"), [(7, ""), (8, "linear or estimated or leave_the_card")], ids=["fp16", "bf16"]
)
def test_the_device_tests_pass(major, wanted, tmp_path):
    options = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner", "-k", wanted]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, ROOT / "tests/devices"],
        env=environment | {"SIMULATED_MAJOR": str(major)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
