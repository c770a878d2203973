import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tabular_pretrain.pretrain.layers.inputs import InputEncoding
from tabular_pretrain.pretrain.layers.losses import (
    ColumnReconstruction,
    error_where_hidden,
    info_nce,
    relative_squared_error,
    supervised_contrastive,
)
from tabular_pretrain.tables.layout import Layout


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


@given(
    st.integers(1, 5),
    st.integers(2, 6),
    st.sampled_from([0.005, 0.02, 0.1, 0.7, 2]),
    st.integers(0, 99),
)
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


@pytest.mark.parametrize("temperature", [0.001, 0.02])
def test_info_nce_does_not_overflow_at_low_temperatures(temperature):
    assert info_nce(torch.ones(600, 3), temperature).item() == pytest.approx(
        math.log(599), abs=1e-3
    )


def test_info_nce_of_collapsed_views_is_chance():
    assert info_nce(torch.zeros(8, 3), 0.1).item() == pytest.approx(math.log(7))


def test_reconstruction_error_is_one_for_the_mean_and_zero_for_the_row():
    clean = normal(50, 4)
    variance = clean.var(0, correction=0).mean()
    assert relative_squared_error(clean.mean(0).repeat(50, 1), clean, variance) == pytest.approx(1)
    assert relative_squared_error(clean, clean, variance) == 0


@pytest.mark.parametrize("chance", [0, 0.3, 1])
def test_the_error_where_hidden_is_the_mean_over_those_cells(chance):
    decoded, clean = normal(9, 5), normal(9, 5, seed=1)
    hidden = torch.special.ndtr(normal(9, 5, seed=2)) < chance
    squares = [(decoded[i, j] - clean[i, j]) ** 2 for i, j in hidden.nonzero()]
    error = error_where_hidden(decoded, clean, hidden.double(), torch.tensor(2.0))
    assert error == pytest.approx(sum(squares) / max(len(squares), 1) / 2)


def literal_supervised_contrastive(z, labels, weights, temperature, denominator):
    def similarity(i, j):
        return torch.exp(z[i] @ z[j] / z[i].norm() / z[j].norm() / temperature)

    total, present = 0 * z.sum(), [i for i in range(len(z)) if labels[i] >= 0]
    for i in present:
        positives = [p for p in present if p != i and labels[p] == labels[i]]
        rivals = [
            n for n in present if (n != i if denominator == "all" else labels[n] != labels[i])
        ]
        for p in positives if rivals else []:
            chance = similarity(i, p) / sum(similarity(i, n) for n in rivals)
            total = total - weights[i] * torch.log(chance) / len(positives)
    return total / len(z)


@given(
    st.lists(st.integers(-1, 2), min_size=1, max_size=8), st.sampled_from(["all", "other_classes"])
)
def test_supervised_contrastive_and_its_gradient_match_the_formula(labels, denominator):
    z = normal(len(labels), 3).requires_grad_()
    arguments = z, torch.tensor(labels), normal(len(labels), seed=1).abs(), 0.2, denominator
    fast, slow = supervised_contrastive(*arguments), literal_supervised_contrastive(*arguments)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(torch.autograd.grad(fast, z), torch.autograd.grad(slow, z))


def test_column_reconstruction_weighs_numbers_and_categories_by_their_share():
    layout = Layout(tuple("abc"), tuple("abc"), (0, 1, 2), ((), ("u", "v"), ("x", "y", "z")))
    rows = torch.tensor([[0.5, 0, 2], [-1, 1, 0], [2, 1, 1]])
    inputs = InputEncoding(rows.numpy(), layout, "standard")
    decoded, clean = normal(3, 6).float(), inputs(rows)
    numbers = (decoded[:, 0] - clean[:, 0]).square().mean() / rows[:, 0].var(correction=0)
    categories = sum(
        -logits[row].softmax(0)[int(rows[row, slot])].log() / 6
        for slot, logits in ((1, decoded[:, 1:3]), (2, decoded[:, 3:]))
        for row in range(3)
    )
    loss = ColumnReconstruction(inputs)(decoded, clean, rows)
    torch.testing.assert_close(loss, numbers / 3 + 2 * categories / 3)
