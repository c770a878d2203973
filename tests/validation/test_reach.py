import numpy as np
import pytest

from tabular_pretrain.preprocessing.layout import Layout
from tabular_pretrain.validation.discriminator import edge_of
from tabular_pretrain.validation.reach import Reach, columns_that_matter

NUMBERS = Layout.of_numbers(3)


def reach_of(labeled, pool, layout=NUMBERS, groups=None):
    sides = (np.float32(each) for each in (labeled, pool))
    return Reach(*sides, layout, np.ones(len(layout.columns), bool), groups)


def is_like(reach, rows):
    return reach.doubts(np.float32(rows))[:, 0] == 0


def test_the_edge_is_the_last_label_with_twelve_times_its_share_of_the_pool_below():
    labeled, pool = np.arange(1.0, 400), np.r_[np.zeros(130), np.full(870, 200)]
    assert edge_of(labeled, pool, 399) == 4  # 12 * 4 / 400 <= 0.13 < 12 * 5 / 400
    assert edge_of(labeled, pool[100:], 399) is edge_of(labeled, pool, 50) is None


@pytest.mark.parametrize("n_labels", [5, 20, 50, 400])
def test_a_random_sample_reaches_the_whole_pool(rng, n_labels):
    for rows in rng.normal(size=(8, 1000, 3)):
        reach = reach_of(rows[:n_labels], rows[n_labels:])
        assert reach.discriminator is None
        assert is_like(reach, rows).mean() > {50: 0.93, 400: 0.99}.get(n_labels, 0.5)


@pytest.mark.parametrize(
    "depth",
    [lambda x: x[:, 0], lambda x: 0.7 - abs(x[:, 1]), lambda x: x[:, 0] * x[:, 1]],
    ids=["one side", "a band", "two corners"],
)
def test_the_part_that_the_labels_miss_is_found(rng, depth):
    rows = rng.normal(size=(4000, 3))
    reach = reach_of(rows[2000:][depth(rows[2000:]) > 0][:400], rows[:2000])
    new = rng.normal(size=(2000, 3))
    assert is_like(reach, new[depth(new) > 0]).mean() > 0.95
    assert is_like(reach, new[depth(new) < -0.5]).mean() < 0.1


def test_a_few_groups_are_no_bias_if_they_are_named(rng):
    groups, layout = np.arange(300) // 30, Layout.of_numbers(12)
    labeled = rng.normal(size=(10, 12))[groups] + 0.1 * rng.normal(size=(300, 12))
    pool = rng.normal(size=(1000, 12))
    assert is_like(reach_of(labeled, pool, layout), pool).mean() < 0.3
    assert is_like(reach_of(labeled, pool, layout, groups), pool).mean() > 0.6


def test_without_a_pool_far_numbers_and_new_levels_are_doubted(rng):
    layout = Layout(("x", "c"), ("x", "c"), (0, 1), ((), ("a", "b", "c")))
    labeled = np.c_[np.linspace(-1, 1, 100), np.arange(100) % 2]
    rows = np.float32([[1.7, 0], [2, 1], [-9, 1], [0, 2], [0, -1]])
    doubts = reach_of(labeled, labeled[:0], layout).doubts(rows)
    np.testing.assert_allclose(doubts[:, 0], [0, 0.25, 1, 0.5, 0.5])


def test_what_matters_moves_the_scores_or_cannot_be_cleared(rng):
    labeled, pool = rng.normal(size=(2, 100, 5))
    labeled[:, 3], moves = 0, np.array([1, 0.5, 0.1, 0, 0])
    matters = columns_that_matter(moves, labeled, pool, Layout.of_numbers(5), ["x4"])
    assert matters.tolist() == [True, True, False, True, True]
