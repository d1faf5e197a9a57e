"""A result belongs to the code that made it."""

import importlib
import json
import shutil
import sys
from pathlib import Path

import pytest

import bench
from bench import BenchError
from bench.methods.lookup import find_method
from helpers import BRIEF_RUN, cli

METHOD = """
import numpy as np
import bench
{top}

class Constant(bench.Model):
    def __init__(self, label):
        self.label = label

    def scores(self, images):
        {predicting}
        return np.eye(4)[[self.label] * len(images)]

class Net(bench.Method):
    files = {files}

    def fit(self, train, params, context):
        {inside}
        return Constant({answer})
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def write_method(path="model.py", *, top="", inside="", predicting="", answer="helper.ANSWER", files=()):
    write(path, METHOD.format(top=top, inside=inside, predicting=predicting, answer=answer, files=files))


def answer_of(result):
    (answer,) = {predicted for fold in result.folds for predicted in fold.predicted}
    return answer


@pytest.fixture
def run(small):
    return lambda method="model.py:Net", **options: bench.run(method, data=small, **BRIEF_RUN | options)


def ranked():
    return {row.name: [run.id for run in row.runs] for row in bench.leaderboard().tables[0].rows}


HERE = "import importlib, os, sys; HERE = os.path.dirname(__file__)"
IMPORTS = {
    "at the top": ("own/helper.py", {"top": "import helper"}),
    "inside fit": ("own/helper.py", {"inside": "import helper"}),
    "through another": ("own/helper.py", {"inside": "from middle import helper"}),
    "from a package": ("own/parts/helper.py", {"inside": "from parts import helper"}),
    "relatively": ("own/pack/helper.py", {"inside": "from pack import helper"}),
    "by importlib": ("own/helper.py", {"top": HERE, "inside": "helper = importlib.import_module('helper')"}),
    "by a computed name": ("own/helper.py", {"top": f"{HERE}; helper = importlib.import_module('hel' + 'per')"}),
    "from another folder": (
        "common/helper.py",
        {"top": f"{HERE}; sys.path.insert(0, HERE + '/../common'); import helper"},
    ),
    "from another, inside fit": (
        "common/helper.py",
        {"top": f"{HERE}; sys.path.append(HERE + '/../common')", "inside": "import helper"},
    ),
    "declared": ("own/helper.py", {"inside": "helper = __import__('hel' + 'per')", "files": ("helper.py",)}),
}


@pytest.mark.parametrize("how", IMPORTS)
def test_an_edited_module_is_run_and_makes_a_new_id_in_the_same_process(run, how):
    helper, parts = IMPORTS[how]
    write_method("own/model.py", **parts)
    write("own/middle.py", "import helper")
    write("own/pack/__init__.py", "from . import helper")
    results, path = [], list(sys.path)
    for answer in (1, 2):
        write(helper, f"ANSWER = {answer}")
        results.append(run("own/model.py:Net"))
    assert [answer_of(result) for result in results] == [1, 2] and results[0].id != results[1].id
    assert "helper" not in sys.modules and sys.path == path


def test_an_import_that_cannot_be_seen_beforehand_is_refused(run):
    write_method(inside="helper = __import__('hel' + 'per')")
    write("helper.py", "ANSWER = 1")
    with pytest.raises(BenchError, match=r"imports helper.*`files`"):
        run()
    assert not bench.status()


def test_the_callers_own_import_is_neither_used_nor_disturbed(run, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    # Some libraries put their own finder first when they are imported.
    write_method(top="import helper, sys; sys.meta_path.insert(0, sys.meta_path[1])")
    write("helper.py", "ANSWER = 1")
    theirs = importlib.import_module("helper")
    write("helper.py", "ANSWER = 2")
    assert answer_of(run()) == 2
    assert sys.modules.pop("helper") is theirs and theirs.ANSWER == 1


def test_a_file_named_like_a_library_does_not_replace_it(run):
    write_method(top="import json, scipy", answer="len(json.dumps(1)) + hasattr(scipy, '__version__')")
    write("json.py", "raise SystemExit"), write("scipy.py", "raise SystemExit")
    assert answer_of(run()) == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_an_edit_during_a_run_does_not_reach_it(run, workers):
    write_method(inside="open('helper.py', 'w').write('ANSWER = 3'); import helper")
    write("helper.py", "ANSWER = 1")
    assert answer_of(run(workers=workers)) == 1


def two_teams():
    for team in (0, 1):
        write_method(
            f"team{team}/model.py", top="import helper", predicting="import late; assert late.TEAM == self.label"
        )
        write(f"team{team}/helper.py", f"ANSWER = {team}"), write(f"team{team}/late.py", f"TEAM = {team}")


def test_two_teams_with_the_same_file_names_are_two_rows_each_of_its_own_code(small):
    two_teams()
    write("suite.yaml", "- method: [team0/model.py:Net, team1/model.py:Net]")
    assert list(map(answer_of, bench.suite("suite.yaml", data=small, **BRIEF_RUN).results)) == [0, 1]
    assert ranked().keys() == {"team0/model.py:Net+none", "team1/model.py:Net+none"}
    with pytest.raises(BenchError, match="could be any of these"):
        bench.compare("model.py:Net", "team1/model.py:Net")


def test_a_file_keeps_its_row_from_any_working_folder_and_never_takes_anothers(run, monkeypatch, tmp_path):
    two_teams()
    names = []
    for folder, method in (("team0", "model.py"), ("team1", "model.py"), (".", "team0/model.py")):
        monkeypatch.chdir(tmp_path / folder)
        names.append(run(f"{method}:Net").spec.method)
    assert names == ["model.py:Net", "team1/model.py:Net", "model.py:Net"]


def test_two_saved_models_each_predict_with_their_own_modules(run, small, monkeypatch, tmp_path):
    two_teams()
    run("team0/model.py:Net"), run("team1/model.py:Net")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    bench.fit(row="team0/model.py:Net", out="zero", data=small, track=False)
    moved = shutil.move(tmp_path / "team1", "team1-moved")
    with pytest.raises(BenchError, match="Add --method FILE:Net"):
        bench.fit(row="team1/model.py:Net", out="one", data=small, track=False)
    bench.fit(f"{moved}/model.py:Net", "one", row="team1/model.py:Net", data=small, track=False)
    assert len(bench.status()) == 2  # neither was cross-validated again
    shutil.rmtree(moved), shutil.rmtree(tmp_path / "team0")
    answers = [bench.predict(model, small / "Finned/0.png", trust_code=True) for model in ("zero", "one", "zero")]
    assert [report.predictions[0].predicted for report in answers] == ["Finned", "Perforated", "Finned"]


def test_comments_docstrings_and_layout_keep_the_id_and_so_the_other_seeds(run):
    write_method(top="import helper")
    write("helper.py", "ANSWER = 1")
    first = run(seed=0)
    write_method(top="import helper  # a remark", inside='"""What it does."""')
    write("helper.py", '"""The answer."""\r\n\r\nANSWER = (\r\n    1\r\n)\r\n')
    assert list(ranked().values()) == [[first.id]]
    second = run(seed=1)
    assert list(ranked().values()) == [[first.id, second.id]]


def test_a_methods_version_is_the_same_under_every_python():
    write(
        "m.py",
        "import bench\nclass M(bench.Method):\n  def fit(self, *a, k=None):\n    return f'{a!r:>{k}} x', ..., {**a}",
    )
    assert find_method("m.py:M").version == "3e6a6dade9575d3c"


def test_a_reverted_edit_is_ranked_again_here_and_wherever_its_results_go(run, start_afresh):
    ids = []
    for answer in (1, 2, 1, 2, 1):
        write_method(answer=answer)
        ids.append(run().id)
        assert list(ranked().values()) == [ids[-1:]]
    assert len(set(ids)) == 2
    before = {path: path.read_bytes() for path in Path("home/results").iterdir()}
    run()
    assert {path: path.read_bytes() for path in before} == before
    Path("leaderboard").rename("published")
    start_afresh("other")
    bench.import_results("published/results", track=False)
    assert list(ranked().values()) == [ids[-1:]]


def test_a_declared_file_enters_the_id_and_the_saved_model(run, small):
    top = "import pathlib; TABLE = pathlib.Path(__file__).with_name('tables')"
    write_method(
        top=top,
        answer="int((TABLE / 'a.txt').read_text())",
        predicting="(TABLE / 'a.txt').read_text()",
        files=("tables",),
    )
    with pytest.raises(BenchError, match="lists in `files`"):
        run()
    for answer in (1, 2):
        write("tables/a.txt", str(answer))
        assert answer_of(run()) == answer
    bench.fit("model.py:Net", data=small, **BRIEF_RUN)
    assert Path("model/code/tables/a.txt").read_text() == "2"


def test_a_fold_is_not_stored_if_a_declared_file_changed_under_it(run):
    write_method(inside="open('a.txt', 'w').write('2')", answer=1, files=("a.txt",))
    write("a.txt", "1")
    with pytest.raises(BenchError, match="changed during the run"):
        run()
    assert not bench.status()


def test_force_runs_a_row_again_ranks_that_and_keeps_the_earlier_result(run, small):
    write_method(answer="int(open('undeclared.txt').read())")
    write("undeclared.txt", "1")
    first, other_seed = run(), run(seed=1)
    ranked()
    write("undeclared.txt", "2")
    options = ["--data", small, "--protocol", "cv2", "--budget", "quick", "--trials", 0, "--no-track", "--json"]
    part = json.loads(cli("run", "--method", "model.py:Net", *options, "--force", "--folds", 0).stdout)
    assert list(ranked().values()) == [[first.id, other_seed.id]]  # until it is complete
    second = run()
    assert (second.id, answer_of(second)) == (part["id"], 2)
    assert list(ranked().values()) == [[second.id, other_seed.id]] and first in bench.status()
    assert "run again since" in next(Path("leaderboard/rows").glob("*.md")).read_text()
    write("undeclared.txt", "3")
    assert answer_of(run(force=True)) == answer_of(run()) == 3


def test_a_plug_ins_other_modules_are_its_code_too(run, monkeypatch, tmp_path):
    write("site/mine-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    write("site/mine-1.0.dist-info/entry_points.txt", "[implant_bench.methods]\nnet = mine.model:Net\n")
    write("site/mine/__init__.py", "")
    write_method("site/mine/model.py", inside="from . import helper")
    monkeypatch.syspath_prepend(tmp_path / "site")
    for answer in (1, 2):
        write("site/mine/helper.py", f"ANSWER = {answer}")
        assert answer_of(run("net")) == answer
    assert len(bench.status()) == 2
