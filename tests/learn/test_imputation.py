import numpy as np
import pytest

from tabular_pretrain.learn.imputation import find_informative_missingness
from tabular_pretrain.model.targets.classes import one_hot


@pytest.mark.parametrize("share", [0.01, 0.3])
def test_random_missing_values_are_hardly_ever_informative_even_beside_rare_classes(rng, share):
    soft_labels = one_hot(rng.choice(3, 400, p=[0.9, 0.08, 0.02]), 3)
    assert find_informative_missingness(rng.random((400, 1000)) < share, soft_labels).mean() < 0.005


def test_missing_values_that_follow_the_label_are_informative_from_five_on(rng):
    y = rng.normal(size=400)
    missing = np.c_[
        y > np.sort(y)[-6], rng.random(400) < 0.3 + 0.2 * np.sign(y), y > np.sort(y)[-3], y < 99
    ]
    assert find_informative_missingness(missing, y[:, None]).tolist() == [True, True, False, False]
