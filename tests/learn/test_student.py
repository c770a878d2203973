import numpy as np
import pytest
import torch

from tabular_pretrain import PretrainedClassifier
from tabular_pretrain.learn.student_net import StudentNet, find_thresholds
from tabular_pretrain.learn.transfer_set import draw_donors
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.pretrain.layers.inputs import InputEncoding
from tabular_pretrain.tables.layout import Layout


def rule(rows):
    return ((rows[:, 0] < 0.43) & (rows[:, 2] > -0.81)).astype(int)


def test_thresholds_lie_at_the_jumps(rng):
    rows = rng.normal(size=(4000, 4)).astype(np.float32)
    inputs = InputEncoding(rows, Layout.of_numbers(4), "auto")
    positions, thresholds = find_thresholds(
        inputs, rows, 5.0 * rule(rows)[:, None] + rows[:, [1]], 8
    )
    thresholds = thresholds + inputs.mean[positions].numpy()
    assert 1 not in positions
    for position, jump in [(0, 0.43), (2, -0.81)]:
        assert np.abs(thresholds[positions == position] - jump).min() < 0.005


def test_with_thresholds_the_student_copies_a_sharp_rule(rng):
    rows = rng.normal(size=(24_000, 4)).astype(np.float32)
    target = Classes.numbered(rule(rows[:4000]))

    def error(n_cuts):
        net = StudentNet(target=target, hidden_layer_sizes=(32, 32), max_steps=150, random_state=0)
        wanted = np.c_[target.soft_labels, np.zeros((4000, 4))]
        net.set_params(n_cuts=n_cuts, precision="float32").fit(rows[:4000], wanted)
        scores = net.make_scorer()(torch.tensor(rows), torch.zeros(rows.shape))
        return (scores.argmax(1).numpy() != rule(rows)).mean()

    assert error(8) < 0.002 < error(0)


@pytest.mark.parametrize(("encoder", "n_steps"), [(None, 50), (torch.nn.LazyLinear(4), 100)])
def test_a_student_that_muon_does_not_train_gets_twice_the_least_steps(rng, encoder, n_steps):
    rows = rng.normal(size=(100, 4)).astype(np.float32)
    target = Classes.numbered(rule(rows))
    wanted = np.c_[target.soft_labels, np.zeros((100, 4))]
    net = StudentNet(target=target, encoder=encoder, hidden_layer_sizes=(8,), least_steps=50)
    net.initialize(rows, wanted)
    assert bool(net.parameter_groups()[1]["params"]) == (encoder is None)
    assert net.make_schedule(rows, wanted).least_steps == n_steps


@pytest.mark.parametrize("are_copies", [False, True])
def test_rows_that_recur_are_remembered_unless_they_are_mere_copies(brief, rng, are_copies):
    X, y = rng.normal(size=(40, 3)), rng.integers(2, size=40)
    labels = np.tile(y, 4)
    labels[:3] ^= not are_copies  # separate observations sometimes disagree
    model = PretrainedClassifier(**brief | {"max_steps": 150, "learning_rate": 0.02})
    model.set_params(transformer__hidden_layer_sizes=(64, 64)).fit(np.tile(X, (4, 1)), labels)
    assert (model.predict_proba(X)[np.arange(40), y].mean() > 0.65) != are_copies
    assert model.held_out_scores_.loc["accuracy", "score"] < 0.7


def test_a_synthetic_row_takes_a_fifth_of_its_cells_from_others(rng):
    _, picks = draw_donors(1000, 500, 40, rng)
    own = np.median(picks, axis=1, keepdims=True)
    assert (picks != own).mean() == pytest.approx(0.2, abs=0.01)
