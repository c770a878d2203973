import numpy as np
import pytest
import torch
from scipy.stats import norm

from tabular_pretrain.pretrain.layers.devices import seeded
from tabular_pretrain.pretrain.layers.masks import (
    MaskCopula,
    complementary_masks,
    corrupt,
    independent_masks,
)

CLEAN = torch.arange(1.0, 601).view(200, 3)  # row r holds 3r + 1, 3r + 2, 3r + 3


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0, "cpu"):
        yield


def correlated_copula(probability, shrinkage):
    copula = MaskCopula(3, probability, shrinkage)
    copula.factor.data = torch.tensor([[2.0, 9, 9], [-3, 1, 9], [1, 1, 0.5]])
    return copula


def test_probability_is_the_chance_of_being_hidden():
    views = corrupt(CLEAN, independent_masks(20_000, 3, 0.1, CLEAN), "zero")
    assert (views == 0).float().mean() == pytest.approx(0.1, abs=0.005)


def test_complementary_views_add_up_to_the_row():
    first, second = corrupt(CLEAN, complementary_masks(200, 3, CLEAN), "zero").chunk(2)
    assert torch.equal(first + second, CLEAN)
    assert 0.4 < (first == 0).float().mean() < 0.6


@pytest.mark.parametrize("corruption", ["zero", "marginal", "cutmix", "gaussian"])
def test_only_hidden_cells_change(corruption):
    hidden = independent_masks(400, 3, 0.5, CLEAN)
    changed = corrupt(CLEAN, hidden, corruption) != CLEAN.repeat(2, 1)
    assert not changed[hidden == 0].any()
    assert changed[hidden == 1].float().mean() > 0.97


@pytest.mark.parametrize(("corruption", "has_one_donor"), [("cutmix", True), ("marginal", False)])
def test_replacements_come_from_the_same_column(corruption, has_one_donor):
    cells = corrupt(CLEAN, torch.ones(200, 3), corruption).long() - 1
    assert (cells % 3 == torch.arange(3)).all()
    assert (cells // 3 == cells[:, :1] // 3).all() == has_one_donor


def test_gaussian_noise_has_the_given_scale():
    noise = corrupt(CLEAN, torch.ones(2000, 3), "gaussian", 0.5) - CLEAN.repeat(10, 1)
    assert noise.std() == pytest.approx(0.5, rel=0.05)


def test_soft_mask_matches_the_formula():
    with seeded(1, "cpu"):
        masks = correlated_copula(0.3, 0)(50, temperature=0.5, hard=False).detach()
    with seeded(1, "cpu"):
        noise = torch.randn(50, 3).numpy()
    factor = np.array([[2.0, 0, 0], [-3, 1, 0], [1, 1, 0.5]])
    for mask, epsilon in zip(masks, noise, strict=True):
        u = norm.cdf(factor @ epsilon / np.sqrt(np.diag(factor @ factor.T)))
        logit = np.log(0.3 / 0.7) + np.log(u) - np.log(1 - u)
        np.testing.assert_allclose(mask, 1 / (1 + np.exp(-logit / 0.5)), atol=1e-4)


@pytest.mark.parametrize(("probability", "shrinkage"), [(0.2, 0), (0.5, 0.3), (0.7, 0.1)])
def test_hard_masks_keep_their_marginals_and_have_the_stated_correlation(probability, shrinkage):
    copula = correlated_copula(probability, shrinkage)
    masks = copula(100_000, temperature=0.5, hard=True).detach()
    assert set(masks.unique().tolist()) == {0, 1}
    np.testing.assert_allclose(masks.mean(0), probability, atol=0.006)
    np.testing.assert_allclose(np.corrcoef(masks.T), copula.mask_correlation(), atol=0.012)


def test_hard_masks_have_the_soft_masks_gradient():
    copula = correlated_copula(0.3, 0.1)
    gradients = []
    for hard in (True, False):
        with seeded(0, "cpu"):
            gradients += torch.autograd.grad(copula(20, 0.5, hard).sum(), copula.factor)
    torch.testing.assert_close(*gradients)
    assert gradients[0].abs().sum() > 0
