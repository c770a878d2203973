import numpy as np
import pytest
import torch

from tabular_pretrain.pretrain.layers.devices import seeded
from tabular_pretrain.pretrain.layers.inputs import InputEncoding, bin_edges
from tabular_pretrain.pretrain.layers.masks import (
    corrupt,
    corrupted_inputs,
    softly_corrupted_inputs,
)
from tabular_pretrain.tables.layout import Layout

LAYOUT = Layout(("job", "age"), ("age", "job"), (1, 0), ((), ("cook", "nurse", "pilot")))
SAMPLE = np.c_[np.linspace(-2, 2, 90) ** 3, np.arange(90) % 3].astype(np.float32)


def test_expansion_matches_a_literal_one():
    edges = bin_edges(SAMPLE[:, 0], 8)
    rows = np.array([[-20, 0], [0.1, 2], [3, 1], [20, -1]], np.float32)
    expected = [
        [age]
        + [np.interp(age, edges[b : b + 2], [0, 1]) for b in range(8)]
        + [job == code for code in range(3)]
        for age, job in rows
    ]
    expanded = InputEncoding(SAMPLE, LAYOUT, "piecewise").expand(torch.tensor(rows))
    np.testing.assert_allclose(expanded, expected, atol=1e-6)


def test_a_mostly_zero_column_still_gets_its_bins():
    assert len(bin_edges(np.r_[np.zeros(10_000), np.arange(1, 2000)], 8)) > 4


@pytest.mark.parametrize("corruption", ["zero", "marginal", "cutmix"])
def test_a_mask_hides_a_whole_column(corruption):
    inputs = InputEncoding(SAMPLE, LAYOUT, "piecewise")
    clean = inputs(torch.tensor(SAMPLE))
    only_job = torch.tensor([1.0, 0]).repeat(90, 1)
    views = corrupt(clean, only_job, corruption, spread=inputs.spread)
    assert torch.equal(views[:, :9], clean[:, :9])
    assert not torch.equal(views[:, 9:], clean[:, 9:])
    np.testing.assert_allclose((views + inputs.mean)[:, 9:].sum(1), 1, atol=1e-6)


@pytest.mark.parametrize(("n_columns", "n_units"), [(10, 90), (128, 640), (300, 300)])
def test_auto_spends_fewer_bins_on_wide_tables(n_columns, n_units):
    sample = np.random.default_rng(0).normal(size=(50, n_columns)).astype(np.float32)
    assert InputEncoding(sample, Layout.of_numbers(n_columns), "auto").n_units == n_units


def test_fewer_bins_are_some_of_all_and_weigh_as_much():
    inputs, rows = InputEncoding(SAMPLE, LAYOUT, "piecewise"), torch.tensor(SAMPLE)
    fewer = inputs.without_bins(6)
    expected = inputs(rows)[:, [0, 3, 7, 9, 10, 11]] * torch.tensor([1, 2, 2, 1, 1, 1])
    torch.testing.assert_close(fewer(rows), expected)
    torch.testing.assert_close(fewer.variance, expected.var(0, correction=0).mean())


@pytest.mark.parametrize("corruption", ["zero", "marginal", "cutmix", "gaussian"])
@pytest.mark.parametrize("shortcut", [corrupted_inputs, softly_corrupted_inputs])
def test_corrupting_encoded_rows_equals_corrupting_their_inputs(shortcut, corruption):
    inputs, rows = InputEncoding(SAMPLE, LAYOUT, "piecewise"), torch.tensor(SAMPLE)
    hidden = torch.tensor([[1.0, 0], [0, 1], [1, 1], [0, 0]]).repeat(45, 1)
    with seeded(0, "cpu"):
        slow = corrupt(inputs(rows), hidden, corruption, spread=inputs.spread)
    with seeded(0, "cpu"):
        torch.testing.assert_close(shortcut(inputs, rows, hidden, corruption), slow)
