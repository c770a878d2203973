import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import PretrainedClassifier, PretrainedRegressor, load
from tabular_pretrain.model.missing_cost import MissingCost
from tabular_pretrain.pretrain.layers.masks import varied_masks

WORDS = [
    first + second
    for first in ("ba", "ko", "mi", "su", "te")
    for second in ("lan", "rot", "vim", "dex")
]


def reviews(n_rows, seed):
    """The label depends on one word of the text, and a little on a number."""
    rng = np.random.default_rng(seed)
    is_good, size = rng.random(n_rows) < 0.5, rng.normal(size=n_rows)
    texts = [" ".join([*rng.choice(WORDS, 5), "great" if x else "awful"]) for x in is_good]
    y = 6 * is_good + 0.5 * size + 0.2 * rng.normal(size=n_rows)
    return pd.DataFrame({"size": size, "review": texts}), y


def covered(intervals, y):
    return ((intervals[:, 0] <= y) & (y <= intervals[:, 1])).mean()


@pytest.mark.filterwarnings("ignore:These rows are unlike")
@pytest.mark.parametrize("teacher", ["linear", "gaussian_process"])
def test_a_missing_text_gives_the_mean_and_widens_the_interval(able, teacher, tmp_path):
    parameters = able | {"teachers": [teacher], "cv": 2, "max_steps": 100}
    PretrainedRegressor(**parameters).fit(*reviews(150, 0)).save(tmp_path / "model")
    model, (new, y) = load(tmp_path / "model"), reviews(200, 1)
    lost = new.assign(review=np.resize(np.array([None, "", " ", "n/a"]), 200))
    assert model.predict(lost).mean() == pytest.approx(reviews(150, 0)[1].mean(), abs=0.6)
    assert covered(model.predict_interval(lost), y) > 0.88
    assert np.diff(model.predict_interval(new)).mean() < 2.5
    assert not model.is_like_labeled(lost).any()
    assert model.is_like_labeled(new).mean() > 0.9
    assert model.informative_gaps_ == []


@pytest.mark.filterwarnings("ignore:These rows are unlike")
def test_a_missing_text_widens_sets(able):
    (X, y), (new, _) = reviews(150, 0), reviews(20, 1)
    parameters = able | {"teachers": ["gaussian_process"], "cv": 2, "max_steps": 60}
    model = PretrainedClassifier(**parameters).fit(X, y > 3)
    new.loc[:9, "review"] = None
    assert model.predict_set(new).sum(axis=1).tolist() == [2] * 10 + [1] * 10


def test_a_missing_text_can_be_informative(able):
    X, y = reviews(150, 0)
    X.loc[:39, "review"], y[:40] = None, 20
    model = PretrainedRegressor(**able | {"cv": 2, "max_steps": 100}).fit(X, y)
    assert model.informative_gaps_ == ["review"]
    np.testing.assert_allclose(model.predict(X[30:50]), y[30:50], atol=2.5)


@pytest.mark.parametrize("n_twins", [2, 3])
def test_columns_that_stand_in_for_each_other_cost_much_only_together(rng, n_twins):
    masks = varied_masks(20_000, 12, 0.35, rng)
    variances = 25 * masks[:, :n_twins].all(axis=1) + 4 * masks[:, 6:].sum(axis=1)
    errors = np.abs(rng.normal(size=20_000)) * np.sqrt(variances * np.pi / 2)
    one, together = MissingCost.fit(masks, errors).widening(np.arange(12) < [[1], [n_twins]])
    assert one < 1.6
    assert together == pytest.approx(26**0.5, rel=0.25)


def test_a_column_that_matters_in_a_few_rows_is_costed_for_them(rng):
    masks = varied_masks(3000, 3, 0.35, rng)
    errors = 20.0 * masks[:, 0] * (rng.random(3000) < 0.2)
    assert 2.06 * MissingCost.fit(masks, errors).widening(np.eye(3, dtype=bool))[0] > 20
