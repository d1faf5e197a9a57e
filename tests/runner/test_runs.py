import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bench
from bench import BenchError
from bench.data.protocols import nearest_mean
from bench.runner import local
from helpers import TINY, plan_of, small_phantom, write_phantoms


def test_the_id_covers_what_defines_a_run_and_nothing_else(small):
    def run_id(**changes):
        usual = {"method": "resnet18_lr", "data": small, "protocol": "cv4", "budget": "quick", "set": TINY}
        return plan_of(**usual | changes).spec.id

    Path("a.pth").write_bytes(b"a"), Path("b.pth").write_bytes(b"b"), Path("c.pth").write_bytes(b"a")
    Path("space.yaml").write_text("metric: macro_f1\nparams: {C: {low: 0.01, high: 1}}")
    changes = [
        {}, {"method": "resnet18_knn"}, {"aug": "ria"}, {"protocol": "cv3"}, {"budget": "standard"}, {"trials": 3},
        {"seed": 1}, {"split_seed": 1}, {"space": "space.yaml"}, {"train_share": 0.5}, {"set": TINY | {"C": 1}},
        {"data": write_phantoms("more", 9)}, {"set": TINY | {"weights": "a.pth"}}, {"set": TINY | {"weights": "b.pth"}},
    ]  # fmt: skip
    assert len({run_id(**change) for change in changes}) == len(changes)
    assert run_id(folds=[1], workers=2, device="cpu", track=False, trials=20, skip_bad=True) == run_id()
    assert run_id(data=write_phantoms("flat", pattern="{name}.{number}.png")) == run_id()
    assert run_id(set=TINY | {"weights": "c.pth"}) == run_id(set=TINY | {"weights": "a.pth"})


def test_finished_folds_are_never_redone(small, monkeypatch):
    ran, run_fold = [], local.run_fold
    monkeypatch.setattr(local, "run_fold", lambda job, fold, *rest: ran.append(fold) or run_fold(job, fold, *rest))
    options = {"data": small, "protocol": "cv4", "budget": "quick", "track": False}
    assert bench.run("majority", folds=[2], **options).missing == [0, 1, 3]
    assert bench.run("majority", **options) == bench.run("majority", **options)
    assert ran == [2, 0, 1, 3]


def test_repeating_a_finished_run_loads_neither_torch_nor_mlflow(small):
    call = f"bench.run('resnet18_gnb', data={str(small)!r}, protocol='cv2', budget='paper', set={TINY})"
    eval(call)
    script = f"import sys, bench; {call}; print(sorted({{'torch', 'mlflow'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_result_holds_no_name_or_path(small, tmp_path):
    folder = write_phantoms(tmp_path / "clinic" / "scans", pattern="{name}/MrsSmith{number}.png")
    text = bench.run("majority", data=folder, protocol="cv2", track=False).model_dump_json()
    assert not any(word in text for word in ("MrsSmith", "clinic", str(tmp_path.parent)))


@pytest.mark.parametrize("classes", [2, 50])
@pytest.mark.parametrize("method", ["resnet18_lsvm", "resnet18_xgb"])
def test_two_classes_or_fifty(method, classes):
    for label in range(classes):
        Path(f"data/{label}").mkdir(parents=True)
        for number in range(4):
            noise = np.random.default_rng([label, number]).integers(0, 40, (20, 30, 3)) + 200 * label // classes
            Image.fromarray(noise.astype(np.uint8)).save(f"data/{label}/{number}.png")
    fixed = TINY | ({"n_estimators": 2} if "xgb" in method else {})
    result = bench.run(method, data="data", protocol="cv2", trials=2, set=fixed, track=False)
    assert (len(result.classes), sum(len(fold.images) for fold in result.folds)) == (classes, 4 * classes)
    assert (result.metrics["macro_auc"] is None) == ("lsvm" in method)
    assert len(bench.leaderboard().tables[0].rows) == 1


def test_a_query_is_left_out_of_its_own_class_mean():
    embeddings, labels = np.array([[0.0], [4.0], [6.5], [7.5]]), np.array([1, 1, 3, 3])
    assert nearest_mean(embeddings, labels, None).tolist() == [1, 1, 3, 3]
    assert nearest_mean(embeddings, labels, np.arange(4)).tolist() == [1, 3, 3, 3]
    assert nearest_mean(embeddings, labels, np.array([0, 0, 1, 2])).tolist() == [3, 3, 3, 3]


def test_the_open_world_predicts_unseen_classes_from_embeddings(small):
    fixed = TINY | {"epochs": 1, "views": 2}
    result = bench.run("test_resnet", data=small, protocol="open-world", trials=2, set=fixed, track=False)
    assert all(set(fold.predicted) <= set(fold.labels) and len(fold.predicted_inclusive) == 16 for fold in result.folds)
    Path("flat.py").write_text("import bench\nclass Flat(bench.Method):\n    def fit(self, *given): pass")
    with pytest.raises(BenchError, match="has none"):
        bench.run("flat.py:Flat", data=small, protocol="open-world")


def test_a_learning_curve_trains_on_less_and_tests_on_the_same(small):
    results = bench.learning_curve(
        [0.5, 1], method="resnet18_gnb", data=small, protocol="cv2", trials=0, set=TINY, track=False
    )
    assert [result.folds[0].train_images for result in results] == [8, 16]
    assert results[0].folds[0].images == results[1].folds[0].images
    board = bench.leaderboard()
    assert len(board.tables[0].rows) == 1
    assert "figures/learning-curves.svg" in (board.page.parent / "tables/variations.md").read_text()


def test_the_given_protocol_tests_the_test_folder():
    folder = write_phantoms("data/train")
    Path("data/test/Finned").mkdir(parents=True)
    small_phantom("Finned", 30).save(folder / "../test/Finned/0.png")
    (fold,) = bench.run("majority", data="data", protocol="given", track=False).folds
    assert (fold.train_images, fold.labels) == (32, [0])
    assert len(bench.leaderboard().tables) == 1
