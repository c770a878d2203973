import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs

from tabular_pretrain.pretrain.layers.devices import seeded
from tabular_pretrain.pretrain.nets import contrastive_mixup
from tabular_pretrain.pretrain.nets.batches import LabeledTensors
from tabular_pretrain.pretrain.nets.contrastive_mixup import ContrastiveMixupNet


@pytest.fixture
def blobs():
    X, truth = make_blobs(500, centers=4 * np.eye(3, 6), cluster_std=0.6, random_state=0)
    return X, np.where(np.arange(500) % 25 == 0, truth, -1), truth


@pytest.fixture
def net(quick):
    return ContrastiveMixupNet(**quick | {"max_steps": 20})


@pytest.mark.parametrize("max_graph_rows", [10_000, 100])
def test_pseudo_labels_follow_clusters_in_and_beyond_the_graph(net, blobs, max_graph_rows):
    X, y, truth = blobs
    labels, _ = net.set_params(max_graph_rows=max_graph_rows).fit(X, y).pseudo_label(X, y)
    assert (labels == truth).mean() > 0.97


def test_the_graph_stays_bounded_whatever_the_pool(net, blobs, monkeypatch):
    sizes, build = set(), contrastive_mixup.EmbeddingGraph

    def watched(module, rows, *args):
        sizes.add(len(rows))
        return build(module, rows, *args)

    monkeypatch.setattr(contrastive_mixup, "EmbeddingGraph", watched)
    net.set_params(max_graph_rows=50).fit(*blobs[:2]).pseudo_label(*blobs[:2])
    assert sizes == {20 + 50}


def test_pseudo_labels_are_refreshed_after_the_warm_up(net, blobs):
    net.set_params(max_steps=40, warm_up_fraction=0.25, n_propagations=3).fit(*blobs[:2])
    assert net.propagation_steps_ == [10, 20, 30]
    assert net.set_params(pseudo_label_weight=0).fit(*blobs[:2]).propagation_steps_ == []


@pytest.mark.parametrize(
    "change",
    [
        {"mixup_alpha": 0},
        {"mixup_layer": 0},
        {"mixup_layer": 2},
        {"mixup_within_class": False},
        {"contrastive_denominator": "other_classes"},
        {"reconstruction_weight": 0},
        {"mask_probability": 0},
        {"pseudo_label_weight": 0},
        {"confidence_weighting": False},
        {"balance_classes": True},
        {"propagation_alpha": 0.5},
        {"similarity_power": 1},
        {"n_neighbors": 2},
    ],
    ids=str,
)
def test_each_part_can_be_changed(net, rows, change):
    rows = rows[:150]
    y = np.where(np.arange(150) < 40, rows[:, 0] > 0.5, -1)
    default = net.set_params(max_steps=6, n_propagations=1).fit_transform(rows, y)
    changed = net.set_params(**change).fit_transform(rows, y)
    assert np.isfinite(changed).all()
    assert not np.array_equal(changed, default)


def test_without_pseudo_labels_or_reconstruction_the_pool_has_no_gradient(net, blobs):
    net.set_params(pseudo_label_weight=0, reconstruction_weight=0, mask_probability=0)
    net.set_params(numeric_encoding="standard").fit(*blobs[:2])
    rows = torch.tensor(blobs[0][:8], dtype=torch.float32, requires_grad=True)
    labels = torch.tensor([0, 0, 1, 1, -1, -1, -1, -1])
    with seeded(0, "cpu"):
        net.batch_loss(LabeledTensors(rows, labels, torch.ones(8), 4), training=True).backward()
    assert (rows.grad.abs().sum(1) > 0).tolist() == [True] * 4 + [False] * 4


def test_a_fresh_sample_of_the_pool_loses_no_row():
    dataset = LabeledTensors(torch.arange(30.0)[:, None], torch.zeros(30), torch.ones(30), 5)
    with seeded(0, "cpu"):
        dataset.resample_pool_front(10)
    order = dataset.rows[:, 0].tolist()
    assert order[:5] == [0, 1, 2, 3, 4]
    assert min(order[5:15]) >= 15
    assert sorted(order) == list(range(30))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        (["a", "b"] * 300, "class numbers"),
        ([0, -1] * 300, "at least 2 classes"),
    ],
)
def test_unusable_labels_are_refused(net, rows, y, message):
    with pytest.raises(ValueError, match=message):
        net.fit(rows, y)


def test_identical_rows_take_the_majority_label_of_their_twins(net):
    groups = np.arange(800) % 8
    truth = groups % 2
    y = np.where(np.arange(800) < 240, truth, -1)
    y[:80] = 1 - y[:80]  # a third of each group's labels disagree, and they come first
    net.set_params(propagation_alpha=0.5).fit(np.eye(8)[groups], y)
    np.testing.assert_array_equal(net.pseudo_label(np.eye(8)[groups], y).labels[240:], truth[240:])
