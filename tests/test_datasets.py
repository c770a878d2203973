import numpy as np
import pytest

from tabular_pretrain.datasets import make_cube


def test_label_is_the_parity_of_bits_repeated_side_by_side():
    X, y = make_cube(200, n_bits=3, n_copies=2, noise_variance=0, random_state=0)
    np.testing.assert_array_equal(X[:, ::2], X[:, 1::2])
    np.testing.assert_array_equal(y, np.logical_xor.reduce(X[:, ::2] == 1, axis=1))


def test_noise_is_given_as_a_variance():
    X, _ = make_cube(20_000, noise_variance=0.2, random_state=0)
    assert np.var(X[:, 0] - X[:, 1]) == pytest.approx(0.4, rel=0.03)


def test_a_bad_parameter_is_named():
    with pytest.raises(ValueError, match="n_copies == 0"):
        make_cube(n_copies=0)
