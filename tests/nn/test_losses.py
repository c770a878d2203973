import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tabular_pretrain.nn.info_nce import info_nce
from tabular_pretrain.nn.reconstruction import relative_squared_error


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def literal_info_nce(z, temperature):
    def similarity(i, j):
        return torch.exp(z[i] @ z[j] / z[i].norm() / z[j].norm() / temperature)

    n = len(z)
    return (
        -sum(
            torch.log(
                similarity(i, (i + n // 2) % n) / sum(similarity(i, k) for k in range(n) if k != i)
            )
            for i in range(n)
        )
        / n
    )


@given(st.integers(1, 5), st.integers(2, 6), st.floats(0.05, 2), st.integers(0, 99))
def test_info_nce_and_its_gradient_match_the_formula(n_pairs, width, temperature, seed):
    z = normal(2 * n_pairs, width, seed=seed).requires_grad_()
    fast, slow = 3 * info_nce(z, temperature), 3 * literal_info_nce(z, temperature)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(torch.autograd.grad(fast, z), torch.autograd.grad(slow, z))


def test_info_nce_in_bfloat16_is_close_to_exact():
    exact = normal(64, 16).requires_grad_()
    narrow = exact.detach().bfloat16().requires_grad_()
    for z in (exact, narrow):
        info_nce(z, 0.3).backward()
    assert (narrow.grad - exact.grad).norm() < 0.02 * exact.grad.norm()


def test_info_nce_of_collapsed_views_is_chance():
    assert info_nce(torch.zeros(8, 3), 0.1).item() == pytest.approx(math.log(7))


def test_reconstruction_error_is_one_for_the_mean_and_zero_for_the_row():
    clean = normal(50, 4)
    variance = clean.var(0, correction=0).mean()
    assert relative_squared_error(clean.mean(0).repeat(100, 1), clean, variance) == pytest.approx(1)
    assert relative_squared_error(clean.repeat(2, 1), clean, variance) == 0
