"""Each of these gets one clear message, or just works."""

import os
import resource
import shutil
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest

import bench
from bench import BenchError, memory
from bench.data import opening
from bench.runner.preflight import preflight
from bench.tracking.database import database, sqlite_uri
from helpers import (
    BENCH,
    BRIEF_RUN,
    TINY,
    TINY_NETWORK,
    as_options,
    cli,
    fresh_cli,
    here,
    mlflow_runs,
    outcome,
    plan_of,
    write_phantoms,
)


def write_patients(sizes):
    """A manifest of two classes. `sizes` has each patient's number of images in each class."""
    images = {name: sorted(write_phantoms("data", 20).glob(f"{name}/*")) for name in ("Finned", "Stubby")}
    lines = [
        f"{images[name].pop()},{name},P{patient}\n"
        for patient, counts in enumerate(sizes)
        for name, count in zip(images, counts, strict=True)
        for _ in range(count)
    ]
    Path("m.csv").write_text("path,label,patient\n" + "".join(lines))


@pytest.mark.parametrize("seed", range(12))
def test_tuning_on_very_few_patients_works_or_says_why_not(seed):
    random = np.random.default_rng(seed)
    write_patients([(size, 0) for size in random.integers(1, 5, 4)] + [(0, size) for size in random.integers(1, 5, 4)])
    options = BRIEF_RUN | {"data": "m.csv", "trials": 2, "set": TINY, "train_share": 0.3}
    try:
        assert not bench.run("test_resnet_lr", **options).missing
    except BenchError as error:
        assert "too few images or patients" in str(error) and not bench.status()
        assert not bench.run("test_resnet_lr", **options | {"trials": 0}).missing


def test_a_head_that_needs_more_images_says_so():
    write_patients([(1, 0), (0, 1)] * 4)
    with pytest.raises(BenchError, match=r"cannot be fitted to 2 rows.*--trials 0"):
        bench.run("test_resnet_lda", data="m.csv", set=TINY, **BRIEF_RUN | {"trials": 2})


def test_a_model_is_not_written_over_the_working_folder(small, monkeypatch):
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    with pytest.raises(BenchError, match="folder of its own"):
        bench.fit("majority", ".", data=small, **BRIEF_RUN)


@pytest.mark.parametrize(
    "call",
    [
        lambda path: bench.run("majority", data=path),
        lambda path: bench.run(f"{path}.py:Net"),
        lambda path: bench.run("resnet18", budget="quick", set={"weights": path}),
        lambda path: bench.run("resnet18", budget="quick", space=path),
        lambda path: bench.suite(f"{path}.yaml"),
        lambda path: bench.predict(path, "phantoms"),
        lambda path: bench.predict("model", path),
        lambda path: bench.import_results(path),
    ],
)
def test_the_home_of_no_such_user_is_an_ordinary_missing_path(call):
    with pytest.raises(BenchError, match="~no-such-user/x"):
        call("~no-such-user/x")


@pytest.mark.parametrize(("value", "threads"), [("4,2", 4), (" 3 ", 3), ("0", None), ("many", None)])
def test_omp_num_threads_is_read_as_openmp_reads_it(value, threads, small, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    plan = plan_of("majority", data=small, protocol="cv2", budget="quick")
    if threads:
        assert preflight(plan, 2).threads == threads
    else:
        with pytest.raises(BenchError, match="OMP_NUM_THREADS"):
            preflight(plan, 2)


def test_a_named_pipe_is_never_read(small):
    folder = write_phantoms("data")
    for name in ("data/Finned/pipe.png", "pipe.zip", "pipe.csv", "pipe.pth", "pipe.py", "pipe.json"):
        os.mkfifo(name)
    assert bench.check(folder, protocol="cv2").problems == ["Finned/pipe.png: not an ordinary file"]
    for call in (
        lambda: bench.check("pipe.zip"),
        lambda: bench.check("pipe.csv"),
        lambda: bench.run("resnet18", data=small, budget="quick", set={"weights": "pipe.pth"}),
        lambda: bench.run("pipe.py:Net"),
        lambda: bench.import_results("pipe.json"),
    ):
        with pytest.raises(BenchError, match=r"pipe\."):
            call()


HUNGRY = """
import numpy, torch
from bench.methods.majority import Majority

class Hungry(Majority):
    space = {"greedy": {"default": True, "choices": [True, False]}}
    starts = ({"greedy": False},)

    def fit(self, train, params, context):
        if params["greedy"]:
            %s
        return super().fit(train, params, context)
"""


@pytest.mark.parametrize(
    "appetite", ["torch.empty(2**55)", "numpy.empty(2**55)", "raise RuntimeError('MPS backend out of memory')"]
)
def test_running_out_of_memory_fails_one_trial_or_gives_one_message(appetite, small):
    Path("hungry.py").write_text(HUNGRY % appetite)
    fold = bench.run("hungry.py:Hungry", data=small, **BRIEF_RUN | {"trials": 2}).folds[0]
    assert [trial.error for trial in fold.trials] == ["out of memory", None]
    with pytest.raises(BenchError, match="Fold 0 ran out of memory"):
        bench.run("hungry.py:Hungry", data=small, **BRIEF_RUN)


def test_a_lack_of_memory_is_not_blamed_on_an_image(small, monkeypatch):
    monkeypatch.setattr(opening, "decode", lambda *_: bytearray(2**55))
    with pytest.raises(BenchError, match="ran out of memory"):
        bench.run("majority", data=small, skip_bad=True, **BRIEF_RUN)


@pytest.mark.parametrize(
    ("line", "limit"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_a_plan_heeds_a_containers_or_a_jobs_memory_limit(line, limit, small, monkeypatch):
    Path("membership").write_text(line + "\n")
    Path(limit).parent.mkdir()
    Path(limit).write_text("1000000000\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", Path("membership"))
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", Path())
    with pytest.raises(BenchError, match="more than this machine has"):
        bench.dry_run("test_resnet_lr", data=small, set=TINY, **BRIEF_RUN)


def test_a_read_only_cache_is_read_and_the_workspace_takes_the_rest(small, start_afresh):
    values = TINY_NETWORK | {"weights": "pretrained"}
    expected = bench.run("resnet18", data=small, set=values, **BRIEF_RUN)
    cache = start_afresh("user") / "cache"
    bench.fetch("resnet18", data=small)
    before = [cache, *cache.rglob("*")]
    for path in before:
        path.chmod(0o555)
    # root writes anywhere unless it gives up that right.
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    options = ["--data", small, "--protocol", "cv2", "--budget", "quick", "--trials", "0", *as_options(values)]
    command = [*as_a_user, *BENCH, "run", "--method", "resnet18", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    for path in before:
        path.chmod(0o755)
    assert done.returncode == 0 and "MLflow" not in done.stderr and "Fetching" not in done.stderr, done.stderr
    assert outcome(*bench.status()) == outcome(expected) and [cache, *cache.rglob("*")] == before


def test_more_folds_than_open_files():
    write_phantoms("data", 70)
    shutil.rmtree("data/Stubby")
    shutil.rmtree("data/Tapered")
    options = ["--data", "data", "--protocol", "cv70", "--budget", "quick", "--ignore-copies"]
    done = fresh_cli(
        "run", "--method", "majority", *options, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert "MLflow" not in done.stderr and not bench.status()[0].missing
    assert not list(Path("home/locks").glob("*.claim"))


@pytest.mark.parametrize("kept", [0, 50, 0.5, -10])
def test_a_cut_mlflow_database_is_set_aside_and_filled_again(kept, small, capsys):
    options = BRIEF_RUN | {"data": small, "track": True}
    first = bench.run("majority", **options)
    mlflow_runs()[0]._tracking_client.store.engine.dispose()
    content = database(here()).read_bytes()
    database(here()).write_bytes(cut := content[: int(kept * len(content)) if kept == 0.5 else kept])
    with pytest.raises(BenchError, match="no whole MLflow database"):
        bench.import_results(sqlite_uri(database(here())))
    second = bench.run("majority", seed=1, **options)
    assert capsys.readouterr().err.count("MLflow") == 1
    assert {run_id for run_id, _ in mlflow_runs()[1]} == {first.id, second.id}
    assert [path.read_bytes() for path in database(here()).parent.glob("damaged-*")] == [cut]


def test_importing_from_a_database_that_is_not_mlflows_neither_makes_nor_changes_it():
    with sqlite3.connect("mine.db") as connection:
        connection.execute("CREATE TABLE patients (name)")
    before = Path("mine.db").read_bytes()
    assert "no whole MLflow database" in cli("import", "sqlite:///typo.db", status=2).stderr
    with pytest.raises(BenchError, match="no whole MLflow database"):
        bench.import_results("sqlite:///mine.db")
    assert os.listdir() == ["mine.db"] and Path("mine.db").read_bytes() == before  # noqa: PTH208
