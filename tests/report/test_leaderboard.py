import csv
import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats
from statsmodels.stats import proportion

import bench
from bench import BenchError
from bench.report.canvas import Label, label_points
from bench.report.earlier import EARLIER_RECIPE
from bench.report.markdown import escape, table
from bench.report.phrases import page_name
from bench.report.row_figure import row_figure
from bench.results.number_phrases import p_text
from bench.results.rows import rows_of
from bench.tuning.space_files import shipped_space
from helpers import BRIEF_RUN, TINY, cli, made_up_result, store, write_phantoms

NASTY = ["=1+1", "$\\frac{$", "_a|b*[c](d)", "<img src=x>", "肩 &amp; плечо"]


def published(*results, **options):
    for result in results:
        store().add(result)
    return bench.leaderboard(**options)


def page_of(name):
    return Path(f"leaderboard/{name}.md").read_text()


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_rows_are_ranked_with_ties_marked_and_every_link_works():
    board = published(
        made_up_result("best", 0.85), made_up_result("close", 0.82, aug="ria"), made_up_result("poor", 0.4)
    )
    assert [(entry.row.spec.method, entry.place) for entry in board.tables[0].ranking][2] == ("poor", "3")
    assert board.tables[0].ranking[1].place == "≈ 2"
    assert "Method × augmentation" in page_of("tables/cv10")
    assert re.search(r"best of 3 row.* is \*\*best\+none\*\*.* from 1 other row\.", board.page.read_text())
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

    published(run_on(made_up_result("a", folds=3)), run_on(made_up_result("b", folds=3), **other))
    assert ("different hardware" in page_of("tables/cv3")) == said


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


def test_there_is_a_table_for_each_set_of_folds():
    others = [made_up_result(protocol="holdout", folds=1, split_seed=seed) for seed in range(3)]
    board = published(made_up_result(), made_up_result(dataset="another"), *others, dataset="made-up")
    assert [one.title for one in board.tables] == ["cv10", "holdout"] and not board.others
    assert "| a+none | holdout | quick | 3 |" in page_of("tables/variations")
    with pytest.raises(BenchError, match="ranks one dataset"):
        bench.leaderboard(dataset="another")
    assert bench.leaderboard().overview == Path("leaderboard/overview.md")
    assert page_of("README").startswith(page_of("datasets/another/README")[:50]) and "overview.md" in page_of("README")


def test_several_datasets_get_a_leaderboard_each_and_an_overview():
    chances, datasets = {"a": 0.9, "b": 0.7, "c": 0.68, "d": 0.3}, ["first", "second", "third", "fourth"]
    results = [made_up_result(name, chances[name], folds=2, dataset=data) for data in datasets for name in chances]
    rare = [made_up_result("rare", 0.99, folds=2, dataset=data) for data in datasets[:2]]
    board = published(*results, *rare, made_up_result("lone", folds=2, dataset="first"))
    assert sorted(one.dataset for one in (board, *board.others)) == sorted(datasets)
    scores = np.array([result.metrics["accuracy"] for result in results]).reshape(4, 4)
    ranks, distances = stats.rankdata(-scores, axis=1).mean(axis=0), (scores.max(axis=1)[:, None] - scores).mean(axis=0)
    overview = board.overview.read_text()
    for name, rank, distance in zip(chances, ranks, distances, strict=True):
        assert re.search(rf"\| {name}\+none \| {rank:.2f} \| [\d.–]+ \| {100 * distance:.1f} \|", overview)
    assert f"(p {p_text(stats.friedmanchisquare(*scores.T).pvalue)})" in overview and overview.count("rare+none") == 1
    # Demšar's Table 5 has q = 2.569 for four classifiers.
    assert f"{2.569 * (4 * 5 / 24) ** 0.5:.2f}" in Path("leaderboard/figures/critical-difference.svg").read_text()
    assert "lone+none" not in overview and "lone+none" in page_of("datasets/first/README")
    bench.remove(rare[0].id, yes=True)
    assert "rare" not in board.overview.read_text() + page_of("datasets/first/README")


def test_verdicts_are_computed_and_need_the_papers_recipe():
    rows = [("dre_net", 0.86, "paper"), ("densenet201", 0.5, "paper"), ("resnet50", 0.8, "quick")]
    results = [made_up_result(m, a, aug="ria", budget=b, dataset="shoulder-implants") for m, a, b in rows]
    results.append(made_up_result("vgg16", 0.587, budget="paper", dataset="shoulder-implants"))
    results += [
        made_up_result(f"densenet201_{h}", protocol="5x2cv", dataset="shoulder-implants") for h in ("lr", "mlp")
    ]
    front = published(*results).page.read_text()
    assert re.search(r"dre_net\+ria \| cv10 \| 85.92 \| [\d.]+ \| compatible", front) and "95.07 | – | not run" in front
    sultan, sivari = page_of("papers/sultan"), page_of("papers/sivari")
    verdicts = dict(re.findall(r"^\| (\S+) \| 1\d \|.*\| ([^|]+) \|$", sultan, re.MULTILINE))
    assert verdicts == {
        "dre_net+ria": "compatible",
        "densenet201+ria": "lower",
        "resnet50+ria": "other recipe",
        "vgg16+none": "quoted",
    }
    assert all(part in sultan for part in ("| 7.84e-09 |", "Not run: 22 of its 26", "52.25%"))
    assert all(
        part in sivari for part in ("| 2.896 / ", "Unverified claims", "15 of the paper's 21 accuracies are not")
    )


def test_rows_that_differ_show_how_and_a_page_explains_its_tuning():
    board = published(
        made_up_result(), *(made_up_result(fixed={"epochs": 2, "image_size": side}) for side in (64, 128))
    )
    assert {row.name for row in board.tables[0].rows} == {
        "a+none",
        "a+none@epochs=2@image_size=64",
        "a+none@epochs=2@image_size=128",
    }
    row = board["a+none@image_size=64"]
    text = page_of(f"rows/{page_name(row)}")
    assert "recipe in epochs=2, image_size=64" in text and "**C**: from 1 to 9" in text and "**inner** score" in text
    assert f"The defaults won in {sum(fold.best_trial.number == 0 for fold in row.folds)} of 10 folds" in text


def test_a_row_of_an_earlier_recipe_is_marked_and_listed_on_its_successors_page():
    today = shipped_space("fine_tuned", "quick").dump()
    store().add(made_up_result("resnet18", space=today | {"layers": "last"}))
    store().add(made_up_result("resnet18", space=today, per_group=2))
    new, old = (table.rows[0] for table in bench.leaderboard().tables)
    new_page, old_page = (Path(f"leaderboard/rows/{page_name(row)}.md").read_text() for row in (new, old))
    assert EARLIER_RECIPE in old_page and EARLIER_RECIPE not in new_page
    assert f"({page_name(old)}.md), in 300 groups, by the earlier recipe" in new_page
    assert sorted("‡" in path.read_text() for path in Path("leaderboard/tables").glob("cv10*")) == [False, True]


def test_a_rows_printed_command_gives_its_runs_id(small):
    options = {
        "aug": "shift",
        "split_seed": 3,
        "seed": 2,
        "metric": "macro_f1",
        "ignore_copies": True,
        "patient": "none",
    }
    values = TINY | {"views": 2}
    result = bench.run("test_resnet_gnb", data=small, set=values, **BRIEF_RUN | options)
    (row,) = bench.leaderboard().tables[0].rows
    command = page_of(f"rows/{page_name(row)}").partition("## Reproduce")[2].partition("\n- ")[0].replace("\\\n", "")
    words = [str(small) if word == "YOUR_DATA" else word for word in shlex.split(command)[1:]]
    assert json.loads(cli(*words, "--json", "--no-track").stdout)["id"] == result.id


def test_a_figure_of_500_classes_is_small():
    result = made_up_result(folds=1, size=1000, classes=tuple(f"class {number}" for number in range(500)))
    assert len(row_figure(rows_of([result])[0])) < 1_000_000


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
    published(made_up_result("dre_net", 0.8, **xrays), made_up_result("densenet201", 0.72, **xrays), sivari, changed)
    answers = re.findall(r"\?\n\n(.*)", page_of("papers/contrasts"))
    assert ["not run" in answer for answer in answers] == [True, True, True, False, False, True, True]
    right = 60 * sivari.metrics["accuracy"], 60 * 0.9507
    against_claim = proportion.test_proportions_2indep(right[0], 60, right[1], 60, method="agresti-caffo").pvalue
    between = next(iter(bench.compare("dre_net", "densenet201").tests.values())).p
    assert f"with p {p_text(between)}," in answers[3] and f"with p {p_text(against_claim)}," in answers[4]
    assert f"or {p_text(7 * min(between, against_claim))} by Holm" in answers[3] + answers[4]


def test_a_pair_has_one_answer_in_the_table_and_in_compare():
    (ranked,) = published(*(made_up_result(f"m{at}", 0.85 - at / 60, folds=5, size=60) for at in range(12))).tables
    assert {entry.tied for entry in ranked.ranking[1:]} == {True, False}
    for entry in ranked.ranking[1:]:
        comparison = bench.compare(entry, ranked.ranking[0])
        assert entry.tied == ("not distinguished" in comparison.verdict) == (comparison.interval.high >= 0)
        assert entry.against_best.interval == comparison.interval and entry.adjusted_p >= entry.p
    pairs = Path("leaderboard/figures/cv5-pairs.svg").read_text()
    assert ">10. m" in pairs and ">11. m" not in pairs


def test_learning_curves_of_one_name_are_all_drawn():
    published(*(made_up_result(folds=2, train_share=0.5, fixed={"epochs": epochs}) for epochs in (1, 2)))
    assert Path("leaderboard/figures/learning-curves.svg").read_text().count(">a+none, cv2, quick, @") == 2


def test_datasets_that_have_only_learning_curves_get_their_pages():
    board = published(*(made_up_result(folds=2, train_share=0.5, dataset=name) for name in ("first", "second")))
    assert "no mean ranks" in board.overview.read_text()
    assert "Learning curves" in page_of("datasets/second/tables/variations")
