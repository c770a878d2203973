import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tabular_pretrain.model.sample_test import (
    SampleProfile,
    _p_values,
    row_counters,
    variables_of_frame,
)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "amount": rng.lognormal(size=2000),
            "patchy": np.where(rng.random(2000) < 0.2, np.nan, rng.normal(size=2000)),
            "town": rng.zipf(1.3, 2000).astype(str),
            "id": [f"c{each}" for each in range(2000)],
            "note": ["word " * n + str(x) for x, n in enumerate(rng.integers(1, 20, 2000))],
            "day": pd.to_datetime(rng.integers(1000, size=2000), unit="D"),
        }
    )


def verdict(variables, sample, others, predicted=None, weights=None, **options):
    predicted = np.empty((2000, 0)) if predicted is None else predicted
    ours, theirs = ([x._replace(values=x.values[i]) for x in variables] for i in (sample, others))
    weights = np.ones(len(sample)) if weights is None else weights
    profile = SampleProfile.fit(ours, predicted[sample], weights, **options)
    return profile.compare(theirs, predicted[others])


@pytest.mark.parametrize("counts", [(0, 400, 150, 4000), (10, 50, 0, 50), (5, 5, 100, 400)])
def test_the_p_values_are_near_fishers(counts):
    k, n, other_k, other_n = counts
    found = _p_values(np.array([k / n]), n, np.array([other_k / other_n]), other_n, 0).item()
    cells = [[k, n - k], [other_k, other_n - other_k]]
    exact = 2 * min(stats.fisher_exact(cells, side).pvalue for side in ("less", "greater"))
    assert np.log(found) == pytest.approx(np.log(exact), rel=0.2)


@pytest.mark.parametrize(("n_labels", "n_others"), [(10, 1500), (400, 1500), (50, 50), (400, 5)])
def test_fair_samples_pass(table, rng, n_labels, n_others):
    variables, predicted = variables_of_frame(table), table[["amount"]].to_numpy()
    orders = (rng.permutation(2000) for _ in range(100))
    found = [verdict(variables, x[:n_labels], x[-n_others:], predicted).is_fair for x in orders]
    assert np.mean(found) >= 0.98


@pytest.mark.parametrize(
    ("column", "rule"),
    [
        ("amount", lambda x: x < x.quantile(0.9)),
        ("patchy", pd.notna),
        ("town", lambda x: x != "2"),
        ("note", lambda x: x.str.len() > 30),
        ("day", lambda x: x > x.median()),
    ],
)
def test_the_column_that_differs_is_named(table, column, rule):
    sample = np.flatnonzero(rule(table[column]))[:300]
    assert verdict(variables_of_frame(table), sample, np.arange(2000)).columns[0] == column


def test_predictions_are_compared_with_and_without_the_weights(rng):
    predicted, everyone = rng.dirichlet([1, 1], 2000), np.arange(2000)
    chosen = np.flatnonzero(rng.random(2000) < 0.05 + 0.3 * predicted[:, 0])
    weights = 1 / (0.05 + 0.3 * predicted[:, 0])
    assert verdict([], chosen, everyone, predicted).in_predictions
    assert verdict([], chosen, everyone, predicted, weights[chosen]).is_fair
    assert not verdict([], everyone[:400], everyone, predicted, weights[:400]).is_fair
    found = verdict([], everyone[:400], everyone, predicted, weights[:400], may_ignore_weights=True)
    assert (found.is_fair, found.is_weighted) == (True, False)


def test_whole_groups_count_as_one_row_each(table):
    variables, sample = variables_of_frame(table), np.arange(20).repeat(30)
    assert not verdict(variables, sample, np.arange(2000)).is_fair
    assert verdict(variables, sample, np.arange(2000), groups=sample).is_fair


def test_only_columns_that_number_the_rows_are_counters(table):
    table = table.assign(
        row=np.arange(2000) + 500, cents=np.arange(2000) * 97, age=table.index // 9
    )
    assert row_counters([table[:100], table[100:]], 2000) == ["row"]
