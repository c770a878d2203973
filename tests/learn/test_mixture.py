import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import multivariate_t
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from tabular_pretrain.learn.teachers.densities import (
    fit_mixture,
    fit_shared_gaussians,
    fit_t_distributions,
)
from tabular_pretrain.pretrain.layers.blocks import whitening_axes


def clouds(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.arange(n_rows) % 3
    rows = rng.normal(size=(n_rows, 4)) * (1 + classes[:, None] / 4) + 4 * np.eye(3, 4)[classes]
    return torch.tensor(rows).float(), torch.eye(3)[classes], classes


def test_fit_shared_gaussians_are_linear_discriminant_analysis():
    rows, memberships, classes = clouds(3000)
    expected = LinearDiscriminantAnalysis().fit(rows.numpy(), classes).predict_proba(rows.numpy())
    found = fit_shared_gaussians(rows, memberships)(rows).softmax(1)
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_own_shapes_are_multivariate_ts():
    rows, memberships, classes = clouds(6000)
    parts = [rows[classes == each].numpy() for each in range(3)]
    logs = [multivariate_t(x.mean(0), np.cov(x.T), df=10).logpdf(rows) for x in parts]
    found = fit_t_distributions(rows, memberships)(rows).softmax(1)
    np.testing.assert_allclose(found, softmax(np.transpose(logs), axis=1), atol=2e-3)


@pytest.mark.parametrize("estimate", [fit_shared_gaussians, fit_t_distributions])
def test_the_pool_corrects_what_few_labels_suggest(estimate):
    (labeled, memberships, _), (pool, _, classes) = clouds(9), clouds(900, seed=1)
    alone, helped = (
        (
            fit_mixture(estimate, labeled, memberships, pool, 0.2, n)(pool).argmax(1).numpy()
            != classes
        )
        for n in (0, 8)
    )
    assert helped.mean() < 0.7 * alone.mean()


def test_whitened_rows_have_unit_covariance_without_their_repeated_column():
    rows = clouds(500)[0][:, [0, 1, 2, 2]]
    white = (rows - rows.mean(0)) @ whitening_axes(rows - rows.mean(0), 10, damping=0)
    torch.testing.assert_close(white.T @ white / 500, torch.eye(3), atol=1e-4, rtol=0)
