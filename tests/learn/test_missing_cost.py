import numpy as np

from tabular_pretrain.model.missing_cost import MissingCost
from tabular_pretrain.pretrain.layers.masks import varied_masks


def test_the_widening_of_a_sum_of_independent_columns_has_a_closed_form(rng):
    slopes, hidden = np.array([3, 2, 2, 1, 1, 0]), varied_masks(30_000, 6, 0.35, rng)
    errors = np.abs((rng.normal(size=hidden.shape) * hidden) @ slopes) * (np.pi / 2) ** 0.5
    missing = np.r_[np.zeros((1, 6), bool), hidden[:200]]
    widening = MissingCost.fit(hidden, errors).widening(missing)
    np.testing.assert_allclose(widening, np.sqrt(1 + missing @ slopes**2), rtol=0.15)
    assert widening[0] == 1


def test_missing_values_cost_nothing_if_none_moves_the_model(rng):
    hidden = varied_masks(100, 4, 0.35, rng)
    assert (MissingCost.fit(hidden, np.zeros(100)).widening(hidden) == 1).all()


def test_one_column_keeps_its_cost_beside_others_that_cost_far_more_together(rng):
    """Four columns measure the same thing, like a diamond's weight and its three sides."""
    for _ in range(10):
        hidden = varied_masks(3000, 9, 0.35, rng)
        sizes = np.hypot(2 * hidden[:, 4], 30 * hidden[:, :4].all(axis=1))
        errors = np.abs(rng.normal(size=3000)) * sizes * (np.pi / 2) ** 0.5
        widening = MissingCost.fit(hidden, errors).widening(np.eye(9, dtype=bool))
        np.testing.assert_allclose(widening[[0, 4]], [1, np.hypot(1, 2)], rtol=0.2)
