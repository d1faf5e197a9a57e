import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import BenchError
from bench.data.protocols import protocol_named
from bench.data.splits import hold_out, k_fold, subsample
from bench.hashing import digest
from helpers import blank_data, load

class_sizes = st.lists(st.integers(5, 40), min_size=2, max_size=6)


@st.composite
def grouped(draw):
    """Classes of at least five patients, who have up to nine images each."""
    patients = draw(st.lists(st.lists(st.integers(1, 9), min_size=5, max_size=12), min_size=2, max_size=4))
    pairs = [(c, 100 * c + p) for c, sizes in enumerate(patients) for p, size in enumerate(sizes) for _ in range(size)]
    return blank_data([label for label, _ in pairs], [group for _, group in pairs])


@given(class_sizes, st.integers(2, 5), st.integers(0, 99))
def test_folds_test_each_image_once_and_are_stratified(sizes, k, seed):
    data = blank_data(np.repeat(range(len(sizes)), sizes).tolist())
    tests = [test for _, test in k_fold(data, k, seed)]
    assert sorted(np.concatenate(tests)) == list(range(len(data)))
    assert np.ptp([np.bincount(data.labels[test]) for test in tests], axis=0).max() <= 1
    assert np.ptp([len(test) for test in tests]) <= 1


@given(grouped(), st.integers(2, 5), st.integers(0, 99))
def test_no_split_divides_a_patient_or_starves_a_class(data, k, seed):
    for train, test in [*k_fold(data, k, seed), hold_out(data, 0.25, seed)]:
        assert not set(data.groups[train]) & set(data.groups[test])
        assert len(train) + len(test) == len(data)
        assert len(test) and len(set(data.labels[train])) == data.n_classes


@given(grouped(), st.randoms())
def test_folds_do_not_depend_on_order(data, random):
    def tested(one):
        return [{one.images.ids[at] for at in test} for _, test in k_fold(one, 3, 0)]

    assert tested(data.take(random.sample(range(len(data)), len(data)))) == tested(data)


@given(grouped())
def test_smaller_shares_are_parts_of_larger_ones(data):
    quarter, half, whole = (set(subsample(data, share, 0)) for share in (0.25, 0.5, 1))
    assert quarter <= half < whole == set(range(len(data)))
    assert len(set(data.labels[list(quarter)])) == data.n_classes


def test_five_by_two_is_five_different_halvings(small):
    folds = protocol_named("5x2cv").folds(load(small), 0)
    assert all(np.array_equal(folds[at][0], folds[at + 1][1]) for at in range(0, 10, 2))
    assert len({tuple(test) for _, test in folds}) == 10


def test_the_open_world_never_trains_on_a_tested_class(small):
    data = load(small)
    folds = protocol_named("open-world").folds(data, 0)
    sides = [(set(data.labelled.labels[train]), set(data.labelled.labels[test])) for train, test in folds]
    assert all(len(train) == len(test) == 2 and not train & test for train, test in sides)
    assert len({frozenset(test) for _, test in sides}) == 4


@pytest.mark.parametrize("name", ["cv1", "cv0", "cv", "loo"])
def test_an_unknown_protocol_lists_the_choices(name):
    with pytest.raises(BenchError, match="holdout"):
        protocol_named(name)


@pytest.mark.parametrize(("group_copies", "pinned"), [(False, "9b5eac522c403acd"), (True, "5218048919d6149f")])
def test_the_xrays_folds_are_pinned(xrays, group_copies, pinned):
    data = load(xrays, group_copies=group_copies)
    folds = {name: protocol_named(name).folds(data, 0) for name in ("cv10", "holdout", "5x2cv", "open-world")}
    tested = {
        name: [[data.labelled.images.ids[at] for at in test] for _, test in splits] for name, splits in folds.items()
    }
    assert digest(tested) == pinned
    assert np.bincount(data.labelled.labels[folds["holdout"][0][1]]).tolist() == [8, 30, 7, 15]
    assert [len(train) for train, _ in folds["open-world"]] == [377 - group_copies, 220 - group_copies, 154, 443]
    assert not np.array_equal(protocol_named("cv10").folds(data, 1)[0][1], folds["cv10"][0][1])
