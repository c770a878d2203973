import numpy as np
import pytest
import torch

from tabular_pretrain import MCLTransformer
from tabular_pretrain.model.gaussian_imputer import GaussianImputer
from tabular_pretrain.model.imputer import Imputer
from tabular_pretrain.pretrain.layers.masks import varied_masks
from tabular_pretrain.tables.layout import MISSING_MARK


def related(rng, n_rows, width=10, noise=0.1):
    mixing = np.random.default_rng(1).normal(size=(3, width))
    return 5 + rng.normal(size=(n_rows, 3)) @ mixing + noise * rng.normal(size=(n_rows, width))


def imputed(fitted_on, missing_in_the_fit, rows, missing):
    gaussian = GaussianImputer(
        torch.tensor(fitted_on), torch.tensor(missing_in_the_fit).double(), rows.shape[1]
    )
    return gaussian(torch.tensor(rows), torch.tensor(missing).double()).numpy()


def test_an_imputation_is_the_conditional_mean_of_a_gaussian(rng):
    table, rows, missing = related(rng, 4000), related(rng, 50), rng.random((50, 10)) < 0.4
    mean, covariance, expected = table.mean(axis=0), np.cov(table.T), rows.copy()
    covariance += 1e-4 * np.diag(covariance.diagonal())
    for row, lost in zip(expected, missing, strict=True):
        slopes = np.linalg.solve(covariance[~lost][:, ~lost], covariance[~lost][:, lost])
        row[lost] = mean[lost] + (row - mean)[~lost] @ slopes
    found = imputed(table, np.zeros(table.shape), np.where(missing, 99, rows), missing)
    np.testing.assert_allclose(found, expected, atol=3e-3)


def test_a_left_out_estimate_is_that_for_one_missing_number(rng):
    table = torch.tensor(related(rng, 500))
    gaussian = GaussianImputer(table, torch.zeros_like(table), 10)
    one_each = gaussian(table[:1].repeat(10, 1), torch.eye(10).double()).diagonal()
    np.testing.assert_allclose(gaussian.left_out(table[:1], torch.zeros(1, 10))[0], one_each)


@pytest.mark.parametrize("width", [10, 200])
def test_incomplete_rows_teach_nearly_as_much_as_whole_ones(rng, width):
    table, rows = related(rng, 2000, width), related(rng, 200, width)
    missing, of_the_fit = (rng.random(each.shape) < 0.3 for each in (rows, table))
    whole, incomplete = (
        np.abs(imputed(np.where(lost, 0, table), lost, rows, missing) - rows)[missing].mean()
        for lost in (of_the_fit & False, of_the_fit)
    )
    assert incomplete < 1.1 * whole < 0.15


def test_beside_dummy_columns_an_imputation_does_not_depend_on_its_batch(rng):
    levels = rng.integers(30, size=2000)
    table = np.c_[np.eye(30)[levels], related(rng, 2000) + levels[:, None] / 10]
    gaussian = GaussianImputer(torch.tensor(table), torch.zeros(table.shape).double(), 40)
    rows, missing = torch.tensor(table[:100]), torch.tensor(rng.random((100, 40)) < 0.3).double()
    np.testing.assert_allclose(
        gaussian(rows * (1 + 1e-15), missing), gaussian(rows, missing), atol=1e-8
    )


@pytest.mark.parametrize("probability", [0, 0.1, 0.3, 0.8, 1])
def test_varied_masks_hide_the_asked_share(rng, probability):
    shares = varied_masks(20_000, 40, probability, rng).mean(axis=1)
    assert shares.mean() == pytest.approx(probability, abs=0.01)
    assert shares.var() >= probability * (1 - probability) / 10


@pytest.fixture
def imputer_of(pool, rng, quick):
    pool = pool.assign(twin=pool["age"] + rng.normal(size=600))
    pool["bonus"] = (rng.random(600) < 0.1) * pool["age"] * 1.0
    front_end = MCLTransformer(**quick).fit(pool)._front_end
    rows = front_end.encode(pool)

    def make(*informative):
        is_informative = np.isin(front_end.layout.columns, informative)
        imputer = Imputer(rows, front_end.layout, front_end.blanks, is_informative)
        return imputer, front_end, pool

    return make


def test_a_number_is_imputed_from_its_twin_but_a_sparse_one_stays_zero(imputer_of):
    imputer, front_end, pool = imputer_of()
    age, bonus = map(front_end.layout.names.index, ["age", "bonus"])
    rows = front_end.encode(pool.assign(age=np.nan, bonus=np.nan))
    imputed_rows = imputer.impute(rows).values
    assert np.abs(imputed_rows[:, age] - front_end.encode(pool).values[:, age]).mean() < 0.06
    assert not imputed_rows[:, bonus].any()
    assert not rows.values[:, age].any()


def test_only_informative_missingness_keeps_its_flag_and_is_never_masked(imputer_of):
    for informative in [], ["income"]:
        imputer, front_end, pool = imputer_of(*informative)
        rows = front_end.encode(pool)
        flags = imputer.impute(rows).values[:, front_end.layout.names.index("income_missing")]
        np.testing.assert_array_equal(flags, pool["income"].isna() & bool(informative))
        masked = imputer.masked(rows.missing)[:, front_end.layout.columns.index("income")]
        np.testing.assert_array_equal(masked, pool["income"].isna() & (not informative))


def test_marked_rows_are_imputed_as_those_with_a_mask_are(imputer_of, rng):
    imputer, front_end, pool = imputer_of("city")
    rows = front_end.encode(pool.mask(rng.random(pool.shape) < 0.3))
    marked = np.where(
        rows.missing[:, front_end.layout.sources], np.float32(MISSING_MARK), rows.values
    )
    expected = np.c_[imputer.impute(rows).values, imputer.masked(rows.missing)]
    np.testing.assert_allclose(torch.hstack(imputer(torch.tensor(marked))), expected, atol=1e-6)
