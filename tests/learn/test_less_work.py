"""The rules by which a fit spends its time where it counts."""

import numpy as np
import pytest

from tabular_pretrain import PretrainedClassifier
from tabular_pretrain.learn.blending import fit_blend
from tabular_pretrain.learn.teachers.gaussian_process import GaussianProcessTeacher
from tabular_pretrain.model.targets.quantity import Quantity
from tabular_pretrain.nets import MCLNet


@pytest.mark.parametrize(
    ("n_columns", "width", "n_steps"), [(5, 96, 87), (150, 160, 309), (300, 256, 1000)]
)
def test_the_layers_and_the_steps_follow_the_tables_width(rng, n_columns, width, n_steps):
    rows = rng.normal(size=(1300, n_columns)).astype(np.float32)
    net = MCLNet(hidden_layer_sizes="auto").initialize(rows)
    assert (net.module_.n_outputs, net.n_steps_for(rows, None)) == (width, n_steps)
    assert net.set_params(max_steps=7).n_steps_for(rows, None) == 7


def test_folds_share_kernels_that_never_saw_their_held_out_rows(
    brief, X, y, ensembles, monkeypatch
):
    tuned_on, used, tune = {}, [], GaussianProcessTeacher._tune_kernel

    def recorded(self, rows):
        kernel = tune(self, rows)
        tuned_on[kernel] = rows
        return kernel

    def solve(kernel, points, targets, weights):
        used.append(kernel)
        return targets

    monkeypatch.setattr(GaussianProcessTeacher, "_tune_kernel", recorded)
    monkeypatch.setattr("tabular_pretrain.learn.teachers.gaussian_process.solve", solve)
    PretrainedClassifier(**brief | {"teachers": ["gaussian_process"]}).fit(X, y)
    *of_folds, final = used
    assert len(set(of_folds)) == 3
    for kernel, (_, test) in zip(of_folds, ensembles[0].data.folds.splits, strict=True):
        assert not np.isin(tuned_on[kernel], test).any()
    assert len(tuned_on[final]) == len(X)


@pytest.mark.parametrize(("share", "expected"), [(0.03, 0), (0.2, 0.2)])
def test_a_teacher_with_a_slight_share_is_dropped(rng, share, expected):
    first, second = rng.normal(size=(2, 4000, 1))
    target = Quantity.of(10 + ((1 - share) * first + share * second)[:, 0])
    blend = fit_blend([first, second], target, np.ones(4000), np.zeros(1))
    assert blend.shares[1] == pytest.approx(expected, abs=0.005)
