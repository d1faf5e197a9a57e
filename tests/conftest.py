import compileall
import os
from pathlib import Path

import pytest
from hypothesis import settings

from bench.memory import keep_freed_memory

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

XRAYS = os.environ.get("BENCH_DATA") and Path(os.environ["BENCH_DATA"]).resolve()
# Tests run side by side, and results repeat exactly only at equal thread counts.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # the hub's client overflows, when it reconnects, on a wait of many days
os.environ.pop("BENCH_PLAIN", None)


def pytest_sessionstart():
    keep_freed_memory()  # as the command does, since it speeds up training
    # Under PYTHONDONTWRITEBYTECODE, each command that a test starts would otherwise compile the package anew.
    compileall.compile_dir(Path(__file__).parents[1] / "bench", quiet=1)


def pytest_ignore_collect(collection_path):
    if collection_path == Path(__file__).with_name("devices") and "SIMULATED_MAJOR" not in os.environ:
        import torch

        return not torch.cuda.is_available()
    return None


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, shared_cache):
    """Each test has its own workspace and working folder, and cannot reach the UCI archive."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BENCH_CACHE", str(shared_cache))
    monkeypatch.setenv("BENCH_UCI_URL", "unset://")
    monkeypatch.setenv("BENCH_CACHE_GB", "1")
    for name in ("BENCH_DATA", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def start_afresh(tmp_path, monkeypatch):
    """Moves to a new workspace and an empty cache, so that nothing is reused."""

    def move(name):
        monkeypatch.setenv("BENCH_HOME", str(tmp_path / name / "home"))
        monkeypatch.setenv("BENCH_CACHE", str(tmp_path / name / "cache"))
        return tmp_path / name

    return move


@pytest.fixture(scope="session")
def xrays():
    if not (XRAYS and (XRAYS / "Depuy.1.jpg").exists()):
        pytest.skip("BENCH_DATA is not the folder of the X-rays")
    return XRAYS


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A folder of 4 × 8 small phantoms."""
    from helpers import write_phantoms

    return write_phantoms(tmp_path_factory.mktemp("small"))


@pytest.fixture
def unmeasured(monkeypatch):
    """Skips the steps by which a network's time is estimated. In a short run they cost as much as its training."""
    from bench.methods.networks import cost

    monkeypatch.setattr(cost, "_speed", lambda *_: cost._Speed(0, 0, 0, 0))


@pytest.fixture
def narrow_vggs(monkeypatch):
    """Gives every VGG but VGG-16 a narrow hidden layer. In full, that layer's 100 million weights take many seconds."""
    from timm.models import vgg

    create = vgg._create_vgg

    def create_narrow(name, *arguments, **options):
        return create(name, *arguments, **options, mlp_ratio=1 if name == "vgg16" else 1 / 16)

    monkeypatch.setattr(vgg, "_create_vgg", create_narrow)
