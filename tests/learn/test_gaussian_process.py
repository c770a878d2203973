import numpy as np
import pytest
import torch
from sklearn.gaussian_process.kernels import Matern

from tabular_pretrain.learn.teachers.gaussian_kernel import (
    Kernel,
    Points,
    likelihood_gradient,
    solve,
    tune,
)
from tabular_pretrain.pretrain.layers.inputs import InputEncoding
from tabular_pretrain.tables.layout import Layout


@pytest.fixture
def kernel(rows):
    return Kernel(InputEncoding(rows, Layout.of_numbers(5), "standard"))


@pytest.fixture
def points(rows):
    return Points(torch.tensor(rows[:80]))


def test_the_kernel_is_a_matern_and_a_linear_one(kernel, points):
    kernel.relevance.data[0, 1] = np.log(2)
    units = (points.units * torch.tensor([1, 2, 1, 1, 1]) / kernel.size).numpy()
    expected = 1 + Matern(length_scale=3**0.5, nu=1.5)(units) + units @ units.T / np.e
    np.testing.assert_allclose(kernel(points, points).detach(), expected, atol=1e-4)


def test_the_likelihood_gradient_is_that_of_the_normal_density(kernel, points, rows):
    covariance = kernel.covariance(points, torch.ones(80)).detach().double().requires_grad_()
    targets = torch.tensor(rows[-80:, :3]).double()
    normal = torch.distributions.MultivariateNormal(torch.zeros(80).double(), covariance)
    (-normal.log_prob(targets.T).sum()).backward()
    torch.testing.assert_close(
        likelihood_gradient(covariance.detach(), targets, 3), covariance.grad
    )


def test_a_weight_of_two_is_a_repeated_row(kernel, points):
    twice = Points(torch.cat([points.units, points.units[:10]]))
    weights = torch.where(torch.arange(80) < 10, 2.0, 1.0)
    weighted = kernel(points, points) @ solve(kernel, points, points.units.sin(), weights)
    repeated = kernel(points, twice) @ solve(kernel, twice, twice.units.sin(), torch.ones(90))
    torch.testing.assert_close(weighted, repeated, atol=2e-3, rtol=0)


def test_tuning_finds_the_column_that_matters(kernel, points):
    tune(kernel, points, (2 * points.units[:, [3]]).sin(), torch.ones(80), is_late=lambda: False)
    others, found = kernel.relevance[0].sort().values.split([4, 1])
    assert found == kernel.relevance[0, 3]
    assert found > others.max() + 1
