import os

import pytest
import torch
from torch import nn

from bench.engine.augmentation import fixed_views
from bench.engine.cache import Cache
from bench.engine.views import FrozenViews, PixelViews, every_pair
from helpers import backbone_of, here, load, runtime_with


def frozen(images, precision="fp32", network=None):
    pixels = PixelViews(images, "ria", fixed_views("ria", images.ids, 2), 64, runtime_with(precision))
    views = FrozenViews(pixels, ["test"], network or (lambda: backbone_of("resnet18", 64).early))
    return views.load(*every_pair(views))


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_an_entry_does_not_depend_on_its_batch_or_the_thread_count(small, start_afresh, precision):
    images = load(small, 64).labelled.images
    start_afresh("together")
    together = frozen(images, precision)
    start_afresh("alone")
    torch.set_num_threads(2)
    alone = frozen(images.take([5]), precision)
    torch.set_num_threads(1)
    assert torch.equal(alone, together[10:12])


def test_a_cached_view_is_not_computed_again(small, start_afresh):
    start_afresh("cache")
    images = load(small, 64).labelled.images
    assert torch.equal(frozen(images, network=nn.Flatten), frozen(images, network=pytest.fail))


def test_damaged_entries_are_recomputed(small, start_afresh):
    start_afresh("cache")
    images = load(small, 64).labelled.images.take(range(4))
    expected = frozen(images)
    cut, flipped, emptied, swapped, other, *_ = Cache(here().cache).folder.glob("*/*")
    cut.write_bytes(cut.read_bytes()[:-9])
    flipped.write_bytes(flipped.read_bytes()[:-4] + b"\x01\x02\x03\x44")
    emptied.write_bytes(b"")
    swapped.write_bytes(other.read_bytes())
    assert torch.equal(frozen(images), expected)


def test_a_cache_too_small_for_the_job_stays_bounded_and_changes_nothing(small, start_afresh, monkeypatch):
    images = load(small, 64).labelled.images
    expected = frozen(images)
    start_afresh("tight")
    monkeypatch.setenv("BENCH_CACHE_GB", "0.0002")
    assert torch.equal(frozen(images), expected)
    assert 0 < sum(path.stat().st_size for path in Cache(here().cache).folder.glob("*/*")) <= 200_000


def test_the_entry_unused_for_longest_goes_first(start_afresh, monkeypatch):
    start_afresh("cache")
    monkeypatch.setenv("BENCH_CACHE_GB", "0.00001")
    cache = Cache(here().cache)
    first, second, third = "a" * 16, "b" * 16, "c" * 16
    (mine := cache.folder / "aa" / "notes.txt").parent.mkdir(parents=True)
    mine.write_text("not the cache's")
    os.utime(mine, (0, 0))
    for age, key in enumerate((first, second), 1):
        cache.put(key, {"x": torch.zeros(1000)})
        os.utime(cache.folder / key[:2] / key, (age, age))
    cache.get(first)
    cache.put(third, {"x": torch.zeros(1000)})
    assert [key in cache for key in (first, second, third)] == [True, False, True]
    assert mine.exists()
