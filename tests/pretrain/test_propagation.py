import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tabular_pretrain.pretrain.layers.propagation import (
    PseudoLabels,
    diffuse,
    neighbor_weights,
    propagate,
    seed_scores,
)


def literal_graph(points, k, power):
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    graph = np.zeros((len(points), len(points)))
    for i, own in enumerate(directions):
        others = sorted(set(range(len(points))) - {i}, key=lambda j: -own @ directions[j])
        for j in others[:k]:
            graph[i, j] = max(own @ directions[j], 0) ** power
    return graph


@pytest.mark.parametrize(("k", "power"), [(1, 1), (3, 3), (99, 2)])
def test_graph_built_in_chunks_matches_a_literal_one(monkeypatch, k, power):
    monkeypatch.setattr(
        "tabular_pretrain.pretrain.layers.propagation._SIMILARITIES_PER_CHUNK", 7 * 30
    )
    points = torch.tensor(np.random.default_rng(0).normal(size=(30, 4)))
    graph = neighbor_weights(points, points, k, power, skip_self=True)
    assert sparse.issparse(graph)
    np.testing.assert_allclose(graph.toarray(), literal_graph(points.numpy(), k, power), atol=1e-12)


@given(st.integers(0, 99), st.floats(0, 0.999), st.booleans())
def test_scores_match_the_closed_form(seed, alpha, balance):
    graph = literal_graph(np.random.default_rng(seed).normal(size=(40, 3)), 3, 1)
    labels = np.r_[0, 0, 0, 1, 2, [-1] * 35]
    seeds = (labels[:, None] == np.arange(3)) / ([3, 1, 1] if balance else 1)
    weights = graph + graph.T
    scaling = np.diag(weights.sum(axis=1) ** -0.5)
    expected = np.linalg.inv(np.eye(40) - alpha * scaling @ weights @ scaling) @ seeds
    scores = propagate(
        sparse.csr_array(graph), seed_scores(labels[:5], np.arange(5), 40, balance), alpha
    )
    np.testing.assert_allclose(scores, expected, atol=1e-4, rtol=1e-3)


def test_rows_that_are_connected_to_no_label_stay_unlabelled():
    graph = sparse.csr_array(([1.0, 1, 1], ([0, 2, 4], [1, 3, 5])), shape=(7, 7))
    scores = propagate(graph, seed_scores(np.array([1, 0]), np.array([0, 2]), 7, False), 0.9)
    labels, confidence = PseudoLabels.from_scores(scores, np.arange(2))
    assert labels.tolist() == [1, 1, 0, 0, -1, -1, -1]
    assert confidence.tolist() == [1, 1, 1, 1, 0, 0, 0]


def test_confidence_is_one_minus_relative_entropy():
    confidence = PseudoLabels.from_scores(
        np.array([[2.0, 2, 2, 2], [3, 3, 0, 0]]), np.arange(4)
    ).confidence
    np.testing.assert_allclose(confidence, [0, 0.5], atol=1e-12)


def test_diffusion_converges_to_its_closed_form():
    rng = np.random.default_rng(0)
    edges, seeds = rng.random((6, 6)), rng.random((6, 2))
    step = (edges + edges.T) / (edges + edges.T).sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(6) - 0.5 * step, seeds)
    np.testing.assert_allclose(diffuse(sparse.csr_array(edges), seeds, 0.5), expected)
