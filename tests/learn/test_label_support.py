import numpy as np
import pytest

from tabular_pretrain.learn.label_support import _label_bias
from tabular_pretrain.model.discriminator import find_edge
from tabular_pretrain.model.label_support import LabelSupport
from tabular_pretrain.tables.layout import Layout

NUMBERS = Layout.of_numbers(3)


def support_of(labeled, pool, layout=NUMBERS, groups=None):
    sides = (np.float32(each) for each in (labeled, pool))
    return LabelSupport(*sides, layout, list(layout.columns), list(layout.columns), groups)


def is_like(support, rows):
    return support.novelty(np.float32(rows))[:, 0] == 0


def test_the_bias_of_the_labels_is_measured_on_the_novel_rows():
    prior, predictions = np.array([0.9, 0.1]), np.array([[0.9, 0.1], [0.8, 0.2], [0.5, 0.5]])
    shares = (0.25 * predictions[1] + 0.5 * predictions[2]) / 0.75
    novelty = np.array([0, 0.25, 0.5])
    assert _label_bias(prior, predictions, novelty) == pytest.approx(prior / shares)
    assert _label_bias(prior, predictions[:1], np.zeros(1)) == pytest.approx([1, 1])


def test_the_edge_is_the_last_label_with_twelve_times_its_share_of_the_pool_below():
    labeled, pool = np.arange(1.0, 400), np.r_[np.zeros(130), np.full(870, 200)]
    assert find_edge(labeled, pool, 399) == 4  # 12 * 4 / 400 <= 0.13 < 12 * 5 / 400
    assert find_edge(labeled, pool[100:], 399) is find_edge(labeled, pool, 30) is None


@pytest.mark.parametrize("n_labels", [5, 20, 50, 400])
def test_a_random_sample_covers_the_whole_pool(rng, n_labels):
    for rows in rng.normal(size=(8, 1000, 3)):
        support = support_of(rows[:n_labels], rows[n_labels:])
        assert support.discriminator is None
        assert is_like(support, rows).mean() > {50: 0.93, 400: 0.99}.get(n_labels, 0.5)


@pytest.mark.parametrize(
    "depth",
    [lambda x: x[:, 0], lambda x: 0.7 - abs(x[:, 1]), lambda x: x[:, 0] * x[:, 1]],
    ids=["one side", "a band", "two corners"],
)
def test_the_part_that_has_no_labels_is_found(rng, depth):
    rows = rng.normal(size=(4000, 3))
    support = support_of(rows[2000:][depth(rows[2000:]) > 0][:400], rows[:2000])
    new = rng.normal(size=(2000, 3))
    assert is_like(support, new[depth(new) > 0]).mean() > 0.95
    assert is_like(support, new[depth(new) < -0.5]).mean() < 0.1


def test_a_few_groups_are_no_bias_if_they_are_named(rng):
    groups, layout = np.arange(300) // 30, Layout.of_numbers(12)
    labeled = rng.normal(size=(10, 12))[groups] + 0.1 * rng.normal(size=(300, 12))
    pool = rng.normal(size=(1000, 12))
    assert is_like(support_of(labeled, pool, layout), pool).mean() < 0.3
    assert is_like(support_of(labeled, pool, layout, groups), pool).mean() > 0.6


def test_without_a_pool_far_numbers_and_new_levels_are_novel(rng):
    layout = Layout(("x", "c"), ("x", "c"), (0, 1), ((), ("a", "b", "c")))
    labeled = np.c_[np.linspace(-1, 1, 100), np.arange(100) % 2]
    rows = np.float32([[1.7, 0], [2, 1], [-9, 1], [0, 2], [0, -1]])
    novelty = support_of(labeled, labeled[:0], layout).novelty(rows)
    np.testing.assert_allclose(novelty[:, 0], [0, 0.25, 1, 0.5, 0.5])


def test_groups_that_all_lie_on_one_side_are_a_bias(rng):
    rows = rng.normal(size=(2000, 3))
    support = support_of(rows[rows[:, 0] < 0][:300], rows, groups=np.arange(300) % 5)
    assert is_like(support, rows[rows[:, 0] > 0.5]).mean() < 0.1
