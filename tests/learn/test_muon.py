import copy

import numpy as np
import pytest
import torch
from torch import nn

from tabular_pretrain.learn.muon import Muon, orthogonalized, suits_muon


def by_singular_values(matrix):
    left, values, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return (left * values) @ right


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_the_iteration_is_a_polynomial_of_the_singular_values(rng, shape):
    matrix = rng.normal(size=shape)
    np.testing.assert_allclose(orthogonalized(torch.tensor(matrix)), by_singular_values(matrix))


def test_a_zero_gradient_gives_no_step():
    assert not orthogonalized(torch.zeros(3, 3)).any()


def test_matrices_take_orthogonal_steps_and_the_rest_adamws(rng):
    layer = nn.Linear(9, 4).double()
    twin, expected, momentum = copy.deepcopy(layer), layer.weight.detach().numpy().copy(), 0
    groups = [{"params": [layer.bias]}, {"params": [layer.weight], "orthogonalize": True}]
    optimizer, adamw = Muon(groups, 0.01), torch.optim.AdamW([twin.bias], 0.01)
    for _ in range(3):
        gradient = rng.normal(size=(4, 9))
        layer.weight.grad = torch.tensor(gradient)
        layer.bias.grad = twin.bias.grad = torch.tensor(rng.normal(size=4))
        optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))  # as a checkpoint does
        optimizer.step()
        adamw.step()
        momentum = 0.9 * momentum + 0.1 * gradient
        expected -= 0.01 * 0.6 * 9**0.5 * by_singular_values(0.9 * momentum + 0.1 * gradient)
    np.testing.assert_allclose(layer.weight.detach(), expected)
    assert torch.equal(layer.bias, twin.bias)


def test_only_small_matrices_suit_it():
    shapes = [(96, 400), (256, 784), (96,)]
    assert [suits_muon(torch.empty(shape)) for shape in shapes] == [True, False, False]
