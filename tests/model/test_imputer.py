import numpy as np
import pytest
import torch

from tabular_pretrain.model.gaussian_imputer import GaussianImputer
from tabular_pretrain.model.imputer import Gappy, Imputer
from tabular_pretrain.pretrain.layers.masks import varied_masks
from tabular_pretrain.tables.frames import Schema
from tabular_pretrain.tables.front_end import FrontEnd
from tabular_pretrain.tables.layout import MISSING_MARK


def related(rng, n_rows, width=10, noise=0.1):
    mixing = np.random.default_rng(1).normal(size=(3, width))
    return 5 + rng.normal(size=(n_rows, 3)) @ mixing + noise * rng.normal(size=(n_rows, width))


def guessed(fitted_on, gaps_of_the_fit, rows, gaps):
    guess = GaussianImputer(
        torch.tensor(fitted_on), torch.tensor(gaps_of_the_fit).double(), rows.shape[1]
    )
    return guess(torch.tensor(rows), torch.tensor(gaps).double()).numpy()


def test_the_linear_guess_is_the_conditional_mean_of_a_gaussian(rng):
    table, rows, gaps = related(rng, 4000), related(rng, 50), rng.random((50, 10)) < 0.4
    mean, covariance, expected = table.mean(axis=0), np.cov(table.T), rows.copy()
    covariance += 1e-4 * np.diag(covariance.diagonal())
    for row, lost in zip(expected, gaps, strict=True):
        slopes = np.linalg.solve(covariance[~lost][:, ~lost], covariance[~lost][:, lost])
        row[lost] = mean[lost] + (row - mean)[~lost] @ slopes
    found = guessed(table, np.zeros(table.shape), np.where(gaps, 99, rows), gaps)
    np.testing.assert_allclose(found, expected, atol=3e-3)


def test_a_left_out_guess_is_that_for_one_gap(rng):
    table = torch.tensor(related(rng, 500))
    guess = GaussianImputer(table, torch.zeros_like(table), 10)
    one_each = guess(table[:1].repeat(10, 1), torch.eye(10).double()).diagonal()
    np.testing.assert_allclose(guess.left_out(table[:1], torch.zeros(1, 10))[0], one_each)


@pytest.mark.parametrize("width", [10, 200])
def test_rows_with_gaps_teach_nearly_as_much_as_whole_ones(rng, width):
    table, rows = related(rng, 2000, width), related(rng, 200, width)
    gaps, of_the_fit = (rng.random(each.shape) < 0.3 for each in (rows, table))
    whole, gappy = (
        np.abs(guessed(np.where(lost, 0, table), lost, rows, gaps) - rows)[gaps].mean()
        for lost in (of_the_fit & False, of_the_fit)
    )
    assert gappy < 1.1 * whole < 0.15


def test_beside_dummy_columns_a_guess_does_not_depend_on_its_batch(rng):
    levels = rng.integers(30, size=2000)
    table = np.c_[np.eye(30)[levels], related(rng, 2000) + levels[:, None] / 10]
    guess = GaussianImputer(torch.tensor(table), torch.zeros(table.shape).double(), 40)
    rows, gaps = torch.tensor(table[:100]), torch.tensor(rng.random((100, 40)) < 0.3).double()
    np.testing.assert_allclose(guess(rows * (1 + 1e-15), gaps), guess(rows, gaps), atol=1e-8)


@pytest.mark.parametrize("probability", [0, 0.1, 0.3, 0.8, 1])
def test_varied_masks_hide_the_asked_share(rng, probability):
    shares = varied_masks(20_000, 40, probability, rng).mean(axis=1)
    assert shares.mean() == pytest.approx(probability, abs=0.01)
    assert shares.var() >= probability * (1 - probability) / 10


@pytest.fixture
def filler_of(pool, rng):
    pool = pool.assign(twin=pool["age"] + rng.normal(size=600))
    pool["bonus"] = (rng.random(600) < 0.1) * pool["age"] * 1.0
    front_end = FrontEnd.fit(pool, Schema.of(pool))[0]
    _, rows, gaps = front_end.batch(pool)

    def make(*informative):
        is_informative = np.isin(front_end.layout.columns, informative)
        filler = Imputer(Gappy(rows, gaps), front_end.layout, front_end.blanks, is_informative)
        return filler, front_end, pool

    return make


def test_a_number_is_guessed_from_its_twin_but_a_sparse_one_stays_zero(filler_of):
    filler, front_end, pool = filler_of()
    age, bonus = map(front_end.layout.names.index, ["age", "bonus"])
    _, rows, gaps = front_end.batch(pool.assign(age=np.nan, bonus=np.nan))
    filled = filler.fill(rows, gaps)
    assert np.abs(filled[:, age] - front_end.encode(pool)[:, age]).mean() < 0.06
    assert not filled[:, bonus].any()
    assert not rows[:, age].any()


def test_only_an_informative_gap_keeps_its_flag_and_is_never_hidden(filler_of):
    for informative in [], ["income"]:
        filler, front_end, pool = filler_of(*informative)
        _, rows, gaps = front_end.batch(pool)
        flags = filler.fill(rows, gaps)[:, front_end.layout.names.index("income_missing")]
        np.testing.assert_array_equal(flags, pool["income"].isna() & bool(informative))
        hidden = filler.hidden(gaps)[:, front_end.layout.columns.index("income")]
        np.testing.assert_array_equal(hidden, pool["income"].isna() & (not informative))


def test_marked_rows_are_filled_as_those_with_a_mask_are(filler_of, rng):
    filler, front_end, pool = filler_of("city")
    _, rows, gaps = front_end.batch(pool.mask(rng.random(pool.shape) < 0.3))
    marked = np.where(gaps[:, front_end.layout.sources], np.float32(MISSING_MARK), rows)
    expected = np.c_[filler.fill(rows, gaps), filler.hidden(gaps)]
    np.testing.assert_allclose(filler(torch.tensor(marked)), expected, atol=1e-6)
