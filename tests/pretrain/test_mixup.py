import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tabular_pretrain.pretrain.layers.devices import seeded
from tabular_pretrain.pretrain.layers.encoder import CategoryEmbedding, embedding_size
from tabular_pretrain.pretrain.layers.mixup import mix, mixing_shares, partners_within_class


@given(st.lists(st.integers(-2, 3), min_size=1, max_size=30))
def test_a_partner_is_another_row_of_the_class_if_there_is_one(labels):
    with seeded(0, "cpu"):
        partners = partners_within_class(torch.tensor(labels)).tolist()
    for row, partner in enumerate(partners):
        assert labels[partner] == labels[row]
        assert (partner == row) == (labels.count(labels[row]) == 1)


def test_the_partners_share_is_uniform_up_to_alpha():
    rows = torch.tensor([[0.0], [1.0]]).repeat(5000, 1)
    with seeded(0, "cpu"):
        shares = mix(rows, torch.ones(10_000, dtype=torch.long), mixing_shares(rows, 0.2))[::2]
    assert shares.quantile(torch.tensor([0, 0.5, 1])) == pytest.approx([0, 0.1, 0.2], abs=0.005)


def test_category_embedding_is_a_lookup_beside_the_numbers():
    with seeded(0, "cpu"):
        embedding = CategoryEmbedding(6, [2, 3])
    output = embedding(torch.tensor([[7.0, 0, 1, 0, 0, 1]]))[0]
    first, second = embedding.tables
    torch.testing.assert_close(output, torch.cat([torch.tensor([7.0]), first[1], second[2]]))
    assert [embedding_size(n) for n in (2, 100, 10**6)] == [2, 21, 600]
