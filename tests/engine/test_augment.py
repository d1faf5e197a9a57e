import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import InterpolationMode
from torchvision.transforms.functional import rotate

from bench.engine.augmentation import IDENTITY, Jitter, fixed_views, training_views, warp
from bench.engine.training.loop import draw_epoch


def test_ria_is_the_original_and_torchvisions_36_rotations():
    image = torch.rand(1, 3, 50, 50, generator=torch.Generator().manual_seed(0))
    maps = torch.from_numpy(training_views("ria", ["a"], 37, epochs=13, seed=0)[0])
    expected = torch.cat([rotate(image, angle, InterpolationMode.BILINEAR) for angle in range(0, 361, 10)])
    torch.testing.assert_close(warp(image.expand(37, -1, -1, -1), maps), expected, atol=1e-4, rtol=0)


def test_an_epoch_of_ria_is_every_view_once_as_in_sultans_table_5():
    images, views = draw_epoch((538, 37), 0, every_view=True, seed=0)
    assert len(set(zip(images, views, strict=True))) == len(images) == 538 + 19_368


@given(st.integers(1, 20), st.integers(1, 12), st.integers(0, 1000))
def test_an_image_takes_each_view_before_any_comes_again(images, views, seed):
    epochs = [draw_epoch((images, views), epoch, every_view=False, seed=seed) for epoch in range(views)]
    assert all(sorted(order) == list(range(images)) for order, _ in epochs)
    assert len({pair for epoch in epochs for pair in zip(*epoch, strict=True)}) == images * views


@pytest.mark.parametrize("aug", ["random", "shift", "affine"])
def test_fixed_views_depend_on_the_image_alone(aug):
    both, alone = fixed_views(aug, ["a", "b"], 4), fixed_views(aug, ["b"], 4)
    assert np.array_equal(both[1], alone[0])
    assert np.array_equal(both[0, 0], IDENTITY)
    assert not np.allclose(both[0, 1], both[1, 1])


def test_random_views_are_fresh_each_epoch_and_keep_their_ranges():
    maps = training_views("random", ["a"], 12, epochs=500, seed=0)[0]
    angles = np.degrees(np.arctan2(maps[:, 1, 0], maps[:, 0, 0]))
    shifts = np.linalg.solve(maps[:, :, :2], maps[:, :, 2:]) / 2
    assert len(set(angles)) == 500
    assert angles.min() < -170 and angles.max() > 170
    assert 0.09 < np.abs(shifts).max() <= 0.1001


def test_shift_is_four_views_with_nearest_fill():
    maps = torch.from_numpy(fixed_views("shift", ["a"], 37)[0])
    white = torch.ones(4, 1, 20, 20)
    assert 0 < maps[:, :, 2].abs().max() <= 0.4
    torch.testing.assert_close(warp(white, maps, nearest_fill=True), white)
    assert warp(white, maps).min() == 0


@pytest.mark.parametrize("mirror", [False, True])
def test_a_jitter_keeps_its_ranges_and_mirrors_only_if_asked(mirror):
    maps = fixed_views(Jitter(rotation=30, mirror=mirror, shift=0.05, zoom=0.2, gamma=0.4), ["a"], 500)[0]
    areas = np.linalg.det(maps[:, :2, :2])
    assert np.mean(areas < 0) == pytest.approx(mirror / 2, abs=0.05 * mirror)
    angles, zooms = np.degrees(np.arctan2(maps[:, 1, 0], maps[:, 1, 1])), np.log(np.abs(areas)) / 2
    reached = [np.abs(values).max() for values in (angles, maps[:, :2, 2] / 2, zooms, maps[:, 2, 0])]
    assert reached == pytest.approx([30, 0.05, 0.2, 0.4], rel=0.02)
    centres = warp(torch.full((500, 1, 9, 9), 0.5), torch.from_numpy(maps))[:, 0, 4, 4]
    assert centres[0] == 0.5 and centres.numpy() == pytest.approx(0.5 ** np.exp(maps[:, 2, 0]), abs=1e-5)
