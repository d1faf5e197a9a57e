import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from matplotlib.text import Text
from statsmodels.stats import proportion

import bench
from bench import BenchError
from bench.report.canvas import Label, label_points
from bench.report.markdown import escape, table
from bench.results.number_phrases import p_text
from bench.results.significance import unpaired_estimate
from helpers import cli, made_up_result, store, write_phantoms

NASTY = ["=1+1", "$\\frac{$", "_a|b*[c](d)", "<img src=x>", "肩 &amp; плечо"]


def published(*results, **options):
    for result in results:
        store().add(result)
    return bench.leaderboard(**options)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_rows_are_ranked_with_ties_marked_and_every_link_works():
    board = published(
        made_up_result("best", 0.85), made_up_result("close", 0.82, aug="ria"), made_up_result("poor", 0.4)
    )
    assert [(entry.row.spec.method, entry.place) for entry in board.tables[0].ranking][2] == ("poor", "3")
    assert board.tables[0].ranking[1].place == "≈ 2"
    assert "Method × augmentation" in board.page.read_text()
    for page in Path("leaderboard").rglob("*.md"):
        links = re.findall(r"\]\(([^)]+)\)", page.read_text())
        assert (links or page.name == "methods.md") and all((page.parent / link).exists() for link in links)


@pytest.mark.parametrize(
    ("other", "said"), [({"precision": None}, False), ({"precision": "float32"}, True), ({"hardware": "a GPU"}, True)]
)
def test_a_table_says_when_its_rows_ran_on_unlike_machines(other, said):
    def run_on(result, **changes):
        source = result.folds[0].provenance.model_copy(update={"precision": "bfloat16"} | changes)
        folds = [fold.model_copy(update={"provenance": source}) for fold in result.folds]
        return result.model_copy(update={"folds": folds})

    board = published(run_on(made_up_result("a", folds=3)), run_on(made_up_result("b", folds=3), **other))
    assert ("different hardware" in board.page.read_text()) == said


def test_the_labels_of_points_that_coincide_do_not_overlap():
    axes = Figure().add_subplot()
    places = [(0, 0), (9, 9)] + [(5 + number / 100, 5) for number in range(10)]
    axes.scatter(*zip(*places, strict=True))
    label_points(axes, [Label(str(10 + number), place, "black") for number, place in enumerate(places)])
    axes.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text).padded(-1) for text in axes.texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(places)


def test_the_same_results_give_the_same_bytes_in_any_order(start_afresh):
    results = [made_up_result(f"m{number}", folds=3) for number in range(3)]
    published(*results, out="first")
    start_afresh("other")
    for result in reversed(results):
        store().add(result)
    cli("leaderboard", "--out", "second")
    assert files("first") == files("second")


def test_publishing_removes_no_result_and_no_file_of_the_users(start_afresh):
    published(made_up_result("a", 0.99, method_version="0"))
    Path("leaderboard/figures/mine.svg").write_text("<svg/>")
    start_afresh("other")
    (row,) = published(made_up_result("a", 0.5, day=2)).tables[0].rows
    assert row.accuracy < 0.6 and len(list(Path("leaderboard/results").iterdir())) == 2
    assert "older code" in next(Path("leaderboard/rows").glob("*.md")).read_text()
    assert Path("leaderboard/figures/mine.svg").exists()
    Path("README.md").write_text("mine")
    with pytest.raises(BenchError, match="would be overwritten"):
        bench.leaderboard(".")


def test_a_leaderboard_is_of_one_dataset_with_a_table_for_each_set_of_folds():
    others = [made_up_result(protocol="holdout", folds=1, split_seed=seed) for seed in range(3)]
    with pytest.raises(BenchError, match="--dataset"):
        published(made_up_result(), made_up_result(dataset="another"), *others)
    board = bench.leaderboard(dataset="made-up")
    assert [one.title for one in board.tables] == ["cv10", "holdout"]
    assert "| a+none | holdout | quick | 3 |" in board.page.read_text()
    with pytest.raises(BenchError, match="of one dataset"):
        bench.leaderboard(dataset="another")


def test_verdicts_are_computed_and_need_the_papers_recipe():
    rows = [("dre_net", 0.86, "paper"), ("densenet201", 0.5, "paper"), ("resnet50", 0.8, "quick")]
    results = [made_up_result(m, a, aug="ria", budget=b, dataset="shoulder-implants") for m, a, b in rows]
    results.append(made_up_result("vgg16", 0.587, budget="paper", dataset="shoulder-implants"))
    results += [
        made_up_result(f"densenet201_{h}", protocol="5x2cv", dataset="shoulder-implants") for h in ("lr", "mlp")
    ]
    text = published(*results).page.read_text()
    verdicts = dict(re.findall(r"^\| (\S+) \| cv10 \| 1\d \|.*\| ([^|]+) \|$", text, re.MULTILINE))
    assert verdicts == {
        "dre_net+ria": "compatible",
        "densenet201+ria": "lower",
        "resnet50+ria": "not comparable: quick budget",
        "vgg16+none": "not comparable: quoted from another study",
    }
    assert all(part in text for part in ("| 7.84e-09 |", "| 2.896 / ", "Unverified claims", "Not run: 22 of its 26"))


@given(st.text(st.sampled_from("a_*`[]()<>|\\&#;!~$:/@.w肩"), min_size=1))
def test_escaped_text_renders_as_itself_in_a_table(text):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(table(["h"], [[escape(text)]]))
    cell = [token for token in tokens if token.type == "inline"][1]
    assert {child.type for child in cell.children} == {"text"}
    assert "".join(child.content for child in cell.children).replace("\u200b", "") == text


def test_class_names_stay_text_in_pages_and_figures():
    published(made_up_result(classes=NASTY))
    page = MarkdownIt("commonmark").enable("table").render(next(Path("leaderboard/rows").glob("*.md")).read_text())
    assert "<td>&lt;img src=x&gt;</td>" in page and "<td>_a|b*[c](d)</td>" in page
    figure = ElementTree.parse(next(Path("leaderboard/rows").glob("*.svg")))
    drawn = [element.text for element in figure.iter("{http://www.w3.org/2000/svg}text")]
    assert [drawn.count(name) for name in NASTY] == [3] * len(NASTY)  # both axes, and the legend


def test_export_gives_each_files_prediction_with_names_as_text():
    folder = write_phantoms("data")
    (folder / "Finned").rename(folder / "=cmd()")
    result = bench.run("majority", data=folder, protocol="cv4", track=False)
    cli("export", "majority", "--data", folder, "--out", "errors.csv")
    lines = list(csv.DictReader(Path("errors.csv").read_text("utf-8-sig").splitlines()))
    assert len(lines) == 32 and all(line["path"].startswith(line["label"] + "/") for line in lines)
    assert {line["predicted"] for line in lines} == {"'=cmd()"}
    assert sum(line["correct"] == "True" for line in lines) / 32 == result.metrics["accuracy"]
    with pytest.raises(BenchError, match="lacks 32"):
        bench.export("majority", data="phantoms")


def test_planned_contrasts_are_one_family_of_seven_however_few_are_run():
    xrays = {"dataset": "shoulder-implants", "aug": "ria"}
    sivari = made_up_result(
        "densenet201_lr", 0.8, folds=1, size=60, protocol="holdout", budget="paper", dataset=xrays["dataset"]
    )
    changed = made_up_result("dre_net_e2e", 0.2, fixed={"epochs": 1}, **xrays)
    board = published(
        made_up_result("dre_net", 0.8, **xrays), made_up_result("densenet201", 0.72, **xrays), sivari, changed
    )
    lines = [line.split(" | ") for line in board.page.read_text().splitlines() if "? | " in line]
    assert [line[-1] == "not run |" for line in lines] == [True, True, True, False, False, True, True]
    right = 60 * sivari.metrics["accuracy"], 60 * 0.9507
    against_claim = proportion.test_proportions_2indep(right[0], 60, right[1], 60, method="agresti-caffo").pvalue
    between = next(iter(bench.compare("dre_net", "densenet201").tests.values())).p
    assert [lines[3][4], lines[4][4]] == [p_text(between), p_text(against_claim)]
    assert min(lines[3][5], lines[4][5]) == p_text(7 * min(between, against_claim))


def test_a_pair_has_one_answer_in_the_table_and_in_compare():
    (ranked,) = published(*(made_up_result(f"m{at}", 0.85 - at / 60, folds=5, size=60) for at in range(12))).tables
    assert {entry.tied for entry in ranked.ranking[1:]} == {True, False}
    for entry in ranked.ranking[1:]:
        comparison = bench.compare(entry, ranked.ranking[0])
        assert entry.tied == ("not distinguished" in comparison.verdict) == (comparison.interval.high >= 0)
        assert entry.against_best.interval == comparison.interval and entry.adjusted_p >= entry.p
    pairs = Path("leaderboard/figures/cv5-pairs.svg").read_text()
    assert ">10. m" in pairs and ">11. m" not in pairs


def test_a_method_that_is_the_papers_own_is_seldom_called_lower_or_higher():
    ours, theirs = np.random.default_rng(0).binomial(597, 0.85, (2, 2000)) / 597
    assert np.mean([unpaired_estimate(*pair, 597).test.p < 0.05 for pair in zip(ours, theirs, strict=True)]) < 0.06
