"""What a release stored still opens, and the programs in its manual still run. The release comes from git."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer.main

import bench
from bench.cli.app import app
from helpers import (
    BRIEF_RUN,
    ROOT,
    TINY,
    TINY_AUTO,
    TINY_NETWORK,
    dicom_bytes,
    mlflow_runs,
    small_phantom,
    write_phantoms,
)

RELEASE = "3c5c1be"
FAMILIES = {
    "majority": ("majority", {}),
    "last stage": ("test_resnet", TINY_NETWORK),
    "transformer": ("test_vit", TINY_NETWORK),
    "dre_net": ("dre_net", TINY_NETWORK | {"precision": "fp32", "epochs": 1, "head_epochs": 1}),
    "pca_knn": ("dre_net_pca_knn", TINY_NETWORK | {"precision": "fp32", "epochs": 1}),
    "auto": ("auto", TINY_AUTO | {"members": 2, "epochs": 1, "depth": 1}),
    "span": ("resnet18_lr", TINY | {"image_size": 64}),
    **{head: (f"test_resnet_{head}", TINY) for head in ("knn", "lda", "mlp", "rf", "xgb")},
    "own": ("mine/pixels.py:Pixels", {}),
}
STORE = """
import json, sys, bench
assert bench.__file__.startswith(sys.argv[1])
families, options = json.loads(sys.argv[2])
for name, (method, values) in families.items():
    bench.fit(method, f"models/{name}", set=values, **options | {"track": name in ("majority", "last stage")})
bench.enroll("models/last stage", "New", "new.png", out="models/enrolled")
bench.leaderboard()
names = [*families, "enrolled"]
answers = {name: bench.predict(f"models/{name}", "data/Finned", trust_code=True).predictions for name in names}
answers = {name: [list(one.probabilities.values()) for one in found] for name, found in answers.items()}
print(json.dumps([answers, [result.model_dump(mode="json") for result in bench.status()]]))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this copy lacks the history back to {RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def blocks(release, page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", (release / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for its_language, text in fenced if its_language == language]


@pytest.mark.long
def test_its_workspace_leaderboard_and_models_open_whole(release, capsys):
    Path("mine").mkdir()
    Path("mine/helping.py").write_text("")
    Path("mine/pixels.py").write_text("import helping\n" + blocks(release, "docs/adding-a-method.md", "python")[0])
    small_phantom("Stubby", 99).save("new.png")
    options = BRIEF_RUN | {"data": str(write_phantoms("data")), "protocol": "holdout", "device": "cpu"}
    command = [sys.executable, "-c", STORE, release, json.dumps([FAMILIES, options])]
    answers, results = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(release)}))
    shutil.rmtree("mine")

    added = {"metrics": {"brier", "quadratic_kappa"}}
    opened = [one.model_dump(mode="json", exclude=added | {"folds": {"__all__": added}}) for one in bench.status()]
    assert opened == results
    for name, expected in answers.items():
        found = bench.predict(f"models/{name}", "data/Finned", trust_code=True, device="cpu").predictions
        np.testing.assert_allclose(
            [list(one.probabilities.values()) for one in found], expected, atol=1e-4, err_msg=name
        )
    ranking, logged = pd.read_csv("leaderboard/leaderboard.csv"), mlflow_runs()[1].keys()
    bench.leaderboard()
    pd.testing.assert_frame_equal(pd.read_csv("leaderboard/leaderboard.csv")[ranking.columns], ranking, atol=2e-6)
    client, runs = mlflow_runs()
    for run in runs.values():
        client.set_tag(run.info.run_id, "mine", "kept")
    bench.run("majority", **options | {"track": True})
    renewed = [run for key, run in mlflow_runs()[1].items() if run.info.run_id != runs[key].info.run_id]
    assert [run.data.tags["mine"] for run in renewed] == ["kept"] * 2
    assert sum("rank" in run.data.tags for run in renewed) == 1
    assert "Already finished" in capsys.readouterr().err
    assert mlflow_runs()[1].keys() == logged and len(logged) == 4


def test_its_published_results_keep_their_ids(release):
    stored = sorted(path.stem for path in (release / "leaderboard/results").iterdir())
    imported = bench.import_results(release / "leaderboard/results", track=False).results
    assert len(stored) == 166 and sorted(result.spec.id for result in imported) == stored


def test_its_manuals_programs_run(release, capsys):
    write_phantoms("my_images", 10)
    exec(blocks(release, "docs/commands.md", "python")[0], scope := {})
    assert scope["result"].metrics["accuracy"] > 0.5

    Path("pixels.py").write_text(blocks(release, "docs/adding-a-method.md", "python")[0])
    bench.fit("pixels.py:Pixels", data="my_images", **BRIEF_RUN | {"trials": 2})
    Path("scan.dcm").write_bytes(dicom_bytes(np.asarray(small_phantom("Finned", 0))))
    exec(blocks(release, "docs/prediction.md", "python")[0], {})
    assert "confidence" in capsys.readouterr().out

    Path("space.yaml").write_text(blocks(release, "docs/tuning.md", "yaml")[0])
    assert bench.dry_run("resnet18", data="my_images", space="space.yaml", set=TINY).trials == 8
    Path("suite.yaml").write_text(blocks(release, "docs/commands.md", "yaml")[0])
    assert not bench.suite("suite.yaml", dry_run=True, data="my_images", set=TINY).failures


def test_its_manuals_commands_are_understood(release):
    pages = [path.relative_to(release) for path in (release / "README.md", *release.glob("docs/*.md"))]
    lines = [
        line
        for page in pages
        for kind in ("", "bash")
        for text in blocks(release, page, kind)
        for line in text.splitlines()
    ]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bench ") and "$" not in line]
    assert len(commands) > 15
    for name, *arguments in commands:
        typer.main.get_command(app).commands[name].make_context(name, arguments)
