import itertools
import json

import numpy as np
import pytest
from scipy import stats

import bench
from bench import BenchError
from bench.results.comparison import compare_rows, estimate_difference
from bench.results.document import assemble_result
from bench.results.metrics import METRICS, Predictions, summarise
from bench.results.rows import find_row, rows_of
from helpers import cli, made_up_result, store

ACCURACY = METRICS["accuracy"]


def stored(*results):
    for result in results:
        store().add(result)


def test_seeds_are_averaged_and_only_the_newest_code_is_ranked():
    old = made_up_result(accuracy=0.99, method_version="0")
    runs = [made_up_result(accuracy=0.5 + seed / 4, seed=seed, day=2) for seed in (0, 1)]
    partial = made_up_result("b")
    (row,) = rows_of([*runs, old, partial.model_copy(update={"folds": partial.folds[1:]})])
    assert row.accuracy == pytest.approx(np.mean([run.metrics["accuracy"] for run in runs]))
    assert row.older == (old,)


def test_names_grow_only_where_needed_and_an_ambiguous_one_lists_candidates():
    rows = rows_of(
        [
            made_up_result(),
            made_up_result(budget="paper"),
            made_up_result(budget="paper", fixed={"C": 1}),
            made_up_result("b"),
        ]
    )
    assert sorted(row.name.count("@") for row in rows) == [0, 1, 1, 2]
    assert all(find_row(rows, row.name) is row for row in rows)
    with pytest.raises(BenchError, match=r"a\+none@cv10@quick"):
        find_row(rows, "a+none")
    with pytest.raises(BenchError, match=r"a\+none@cv10@paper@\w{6}  \(on made-up --set C=1\)"):
        find_row(rows, "a+none")
    with pytest.raises(BenchError, match="Unknown complete row"):
        find_row(rows, "c")


def test_intervals_are_scipys_and_widen_when_a_patients_images_agree():
    (row,), (grouped,) = rows_of([made_up_result(size=60)]), rows_of([made_up_result(size=60, per_group=10)])
    right = row.predictions.labels == row.predictions.predicted
    expected = tuple(stats.bootstrap([right], np.mean, method="percentile", rng=0).confidence_interval)
    for name in ("accuracy", "balanced_accuracy", "macro_f1"):
        assert row.sample.interval(METRICS[name]) == pytest.approx(expected, abs=0.006)
    assert np.ptp(grouped.sample.interval(ACCURACY)) > 2.4 * np.ptp(expected)


@pytest.mark.parametrize(
    ("protocol", "folds", "tests"),
    [
        ("cv10", 10, ["corrected", "Nadeau", "exact", "the"]),
        ("holdout", 1, ["paired", "exact", "the"]),
        ("5x2cv", 10, ["corrected", "5×2cv", "the"]),
        ("open-world", 4, ["corrected", "the"]),
    ],
)
def test_compare_uses_the_protocols_tests(protocol, folds, tests):
    stored(
        *(
            made_up_result(name, chance, protocol=protocol, folds=folds, size=90)
            for name, chance in (("a", 0.3), ("b", 0.9))
        )
    )
    comparison = bench.compare("a", "b+none")
    assert [name.replace("–", " ").split()[0] for name in comparison.tests] == tests
    assert (comparison.posterior is not None) == (protocol == "cv10")
    assert comparison.interval.low < comparison.difference < comparison.interval.high < 0
    assert comparison.verdict.startswith("b+none is more accurate than a+none")
    assert bench.compare("a", "b", metric="log loss").verdict.startswith("b+none has a better log loss than a+none")
    assert "are not distinguished" in bench.compare("a", "a").verdict


def test_the_deciding_test_takes_the_larger_of_the_two_variances():
    for seed in range(4):
        one, other = (rows_of([made_up_result(name, folds=3, size=80, seed=seed)])[0] for name in "ab")
        right = [row.predictions.labels == row.predictions.predicted for row in (one, other)]
        differences = np.subtract(*right, dtype=float)
        variance = max(differences.reshape(3, 80).mean(axis=1).var(ddof=1), differences.var() / 80)
        assert estimate_difference(one, other, ACCURACY).error == pytest.approx((variance * 5 / 6) ** 0.5, rel=0.04)


@pytest.mark.parametrize(("size", "verdict"), [(30, "is more accurate"), (1, "not distinguished")])
def test_folds_without_variance_are_judged_by_their_images(size, verdict):
    stored(made_up_result("a", 1, folds=4, size=size), made_up_result("b", 0, folds=4, size=size))
    assert verdict in bench.compare("a", "b").verdict


def test_two_aucs_on_one_test_set_are_compared_by_delong():
    stored(*(made_up_result(name, protocol="holdout", folds=1, size=90, classes=("no", "yes")) for name in "ab"))
    by_auc, by_accuracy = bench.compare("a", "b", metric="auc"), bench.compare("a", "b")
    assert next(iter(by_auc.tests)) == "DeLong's test"
    assert by_auc.tests["DeLong's test"] == pytest.approx(by_accuracy.tests["DeLong's test of the AUCs"])


def test_the_command_ends_in_one_sentence_and_refuses_other_folds():
    stored(made_up_result("a"), made_up_result("b"), made_up_result("c", split_seed=1))
    assert cli("compare", "a", "b").stdout.splitlines()[-1].startswith("a+none and b+none are not distinguished")
    assert json.loads(cli("compare", "a", "b", "--json").stdout)["posterior"].keys() == {"worse", "within", "better"}
    assert "different folds" in cli("compare", "a", "c", status=2).stderr


def test_an_untuned_row_is_named_so_and_leaves_the_tuned_one_its_name():
    rows = rows_of([made_up_result(accuracy=0.9, trials=0, own_trials=0), made_up_result(accuracy=0.5)])
    assert [row.name for row in rows] == ["a+none@untuned", "a+none"]
    names = ["a+none@untuned", f"a+none@quick@{rows[0].id[:6]}", "a+none", "a@quick"]
    assert [find_row(rows, name) for name in names] == [rows[0], rows[0], rows[1], rows[1]]


def test_a_name_passes_over_other_split_seeds_and_the_open_world():
    usual, reseeded, opened = made_up_result(), made_up_result(split_seed=7), made_up_result(protocol="open-world")
    rows = rows_of([usual, reseeded, opened])
    found = [find_row(rows, name).runs[0] for name in ("a", f"a@{reseeded.id[:6]}", "a@open-world")]
    assert found == [usual, reseeded, opened]
    stored(usual, reseeded)
    assert cli("status").stdout.count("cv10, split 7") == 1


def test_numbered_versions_decide_which_code_is_newest_whenever_it_finished():
    order = [{}, {"method_version": "1.1"}, {"method_version": "2"}, {"method_version": "10"}, {"engine_version": 2}]
    runs = [made_up_result(folds=2, day=9 - number, **version) for number, version in enumerate(order)]
    assert [rows_of(runs[: count + 1])[0].runs for count in range(len(runs))] == [(run,) for run in runs]


def result_of(method, protocol, folds):
    """Each fold is a list of patients, and each patient a number of images and whether they are all right."""
    template = made_up_result(method, folds=len(folds), size=2, protocol=protocol)
    made, patients = [], itertools.count()
    for fold, outcomes in zip(template.folds, folds, strict=True):
        sizes, right = np.array(outcomes).T
        groups, predicted = np.repeat([next(patients) for _ in sizes], sizes), np.repeat(1 - right, sizes)
        metrics = summarise(Predictions(np.zeros_like(predicted), predicted, None, 4))
        columns = {"groups": groups.tolist(), "labels": [0] * len(groups), "predicted": predicted.tolist()}
        unused = {"images": fold.images[:1] * len(groups), "probabilities": None, "predicted_inclusive": None}
        made.append(fold.model_copy(update=columns | {"metrics": metrics} | unused))
    return assemble_result(template.spec, template.classes, made)


def opposites(protocol, folds):
    """Row a, and a row b that is right just where a is wrong."""
    flipped = [[(size, 1 - right) for size, right in fold] for fold in folds]
    return [rows_of([result_of(name, protocol, its)])[0] for name, its in (("a", folds), ("b", flipped))]


MISLEADING = {
    "holdout": [[(30, 1), *[(1, 0)] * 20]],
    "cv10": [[(400, 1), *[(1, 0)] * 9], *[[(1, 0)] * (10 + fold) for fold in range(9)]],
    "5x2cv": [[(1, 0)] * 20, [(1, 0)] * 19 + [(1, 1)], *[[(1, 1)] * 20] * 8],
}


@pytest.mark.parametrize("protocol", MISLEADING)
def test_no_row_is_called_more_accurate_on_evidence_that_favours_the_other(protocol):
    one, other = opposites(protocol, MISLEADING[protocol])
    assert one.accuracy > other.accuracy
    assert "are not distinguished" in compare_rows(one, other, ACCURACY).verdict
