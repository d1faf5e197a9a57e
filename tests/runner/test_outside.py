"""A second site, predictions made elsewhere, and taking a row out again."""

import io
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench import BenchError
from helpers import BRIEF_RUN, cli, film, fresh_cli, mlflow_runs, save, write_table

ON_A_SITE = BRIEF_RUN | {"protocol": "cv10"}


def write_site(name, first, patients):
    for at in range(20):
        save(f"{name}/{at}.png", film(first + at))
    lines = [f"{name}/{at}.png,{'AB'[at // 2 % 2]},{patients + at // 2}\n" for at in range(20)]
    Path(f"{name}.csv").write_text("path,label,patient\n" + "".join(lines))
    return f"{name}.csv"


def test_a_second_site_is_a_row_of_the_first_ones_leaderboard():
    first, second = write_site("a", 0, 0), write_site("b", 100, 100)
    (fold,) = bench.run("majority", data=first, test=second, **ON_A_SITE).folds
    assert (fold.train_images, len(fold.images), len(set(fold.groups))) == (20, 20, 10)
    bench.run("majority", data=first, **BRIEF_RUN)
    board = bench.leaderboard()
    assert (board.dataset, [table.title for table in board.tables]) == ("a", ["cv2", "external, tested on b"])
    assert set(pd.read_csv(bench.export("majority@external", data=second)).path.str[0]) == {"b"}


def test_a_patient_or_a_copy_at_both_sites_is_not_trained_on():
    first, second = write_site("a", 0, 0), write_site("b", 100, 9)
    with pytest.raises(BenchError, match=r"(?s)a/18.png: its patient .* in both datasets.* `site`"):
        bench.run("majority", data=first, test=second, **ON_A_SITE)
    Path("b.yaml").write_text("table: b.csv\nsite: b")
    assert bench.run("majority", data=first, test="b.yaml", **ON_A_SITE).folds[0].train_images == 20
    film(0).rotate(90).save("b/0.png")
    with pytest.raises(BenchError, match=r"a/0\.png: its patient or a near-copy"):
        bench.run("majority", data=first, test="b.yaml", **ON_A_SITE)


@pytest.fixture
def theirs():
    """Our folds, with their predictions: right but for the first four images."""
    table = write_table([{"label": "AB"[at // 2 % 2], "patient": at // 2} for at in range(32)])
    frame = pd.read_csv(bench.folds(data=table, protocol="cv4"))
    frame["p(B)"] = [0.8 if (label == "B") == (at >= 4) else 0.3 for at, label in enumerate(frame.label)]
    return frame


def imported(frame):
    return bench.import_results(frame, name="theirs", data="table.csv", protocol="cv4", track=False)


def test_predictions_made_elsewhere_are_ranked_and_marked(theirs):
    cli("folds", "--data", "table.csv", "--protocol", "cv4", "--out", "again.csv")
    assert pd.read_csv("again.csv").equals(theirs[["path", "label", "fold"]])
    theirs.to_csv("theirs.csv", index=False, sep=";", decimal=",")
    cli("import", "theirs.csv", "--data", "table.csv", "--protocol", "cv4", "--name", "theirs")
    ours = bench.run("majority", data="table.csv", **BRIEF_RUN | {"protocol": "cv4"})
    assert bench.compare("theirs", ours).accuracies == (28 / 32, 0.5)
    page = bench.leaderboard().page.read_text()
    assert "theirs+imported" in page and "made elsewhere" in page
    imported(theirs[["path", "fold"]].assign(predicted=theirs.label))
    assert bench.leaderboard()["theirs"].accuracy == 1
    with pytest.raises(BenchError, match="not cross-validated here"):
        bench.fit(row="theirs")


def test_an_export_imports_as_the_same_predictions(theirs):
    ours = bench.run("majority", data="table.csv", seed=[0, 1], **BRIEF_RUN | {"protocol": "cv4"})
    again = imported(bench.export(ours, data="table.csv")).results
    assert [result.metrics for result in again] == [result.metrics for result in ours]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: frame[1:], r"lacks 1 test image.*images/0\.png"),
        (lambda frame: frame.assign(fold=(frame.fold + 1) % 4), r"line 2 has images/0\.png in fold \d, but"),
        (lambda frame: frame.assign(path="x" + frame.path), "not among the dataset's images"),
        (lambda frame: frame.assign(label="B"), r"labels images/0\.png B"),
        (lambda frame: frame.assign(**{"p(A)": 3.0}), "apply a softmax"),
        (lambda frame: frame.drop(columns="fold"), "needs the columns path and fold"),
        (lambda frame: pd.concat([frame, frame[:1].assign(**{"p(B)": 0.5})]), "a second and different prediction"),
    ],
)
def test_other_folds_or_missing_images_are_refused_by_name(theirs, spoil, cause):
    with pytest.raises(BenchError, match=cause):
        imported(spoil(theirs))
    assert not bench.status()


def test_errors_shows_the_surest_mistakes_and_marks_those_of_every_row(theirs):
    imported(theirs)
    other = theirs.assign(
        predicted=[{"A": "B", "B": "A"}[one] if at == 0 else one for at, one in enumerate(theirs.label)]
    )
    bench.import_results(other.drop(columns="p(B)"), name="other", data="table.csv", protocol="cv4", track=False)
    found = bench.list_errors("theirs", data="table.csv")
    assert {mistake.path for mistake in found.mistakes} == set(theirs.path[:4])
    assert [mistake.confidence for mistake in found.mistakes] == sorted(found.to_frame().confidence, reverse=True)
    assert [mistake.path for mistake in found.mistakes if mistake.fools_every_row] == [theirs.path[0]]
    assert found.page.read_text().count("data:image/jpeg") == 4
    bench.leaderboard()
    assert not any(b"images/" in path.read_bytes() for path in Path("leaderboard").rglob("*.*"))


def test_remove_asks_and_then_takes_a_row_from_everywhere(small, monkeypatch):
    options = BRIEF_RUN | {"data": small, "track": True}
    kept = bench.run("majority", **options | {"protocol": "cv3"})
    bench.run("majority", seed=[0, 1], **options)
    bench.leaderboard(metric="brier")
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    with pytest.raises(BenchError, match="Nothing was removed"):
        bench.remove("majority@cv2")
    assert len(bench.status()) == 3
    assert "2 run(s)" in fresh_cli("remove", "majority@cv2", input="y\n").stdout
    assert [result.id for result in bench.status()] == [kept.id] and {key for key, _ in mlflow_runs()[1]} == {kept.id}
    assert not list(Path("leaderboard").rglob("*cv2*")) and len(list(Path("leaderboard/results").iterdir())) == 1
    assert "ranked by Brier score" in Path("leaderboard/README.md").read_text()
    bench.remove(kept, yes=True)
    assert not list(Path("leaderboard").rglob("*.*"))
    bench.run("majority", **options)
    assert len(mlflow_runs()[1]) == 3
