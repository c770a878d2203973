"""Learned vectors for the levels of each category."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor, nn

from ...support.parts import Key
from .encoder import MLP
from .part import ModulePart


def embedding_size(n_levels: int) -> int:
    return min(600, round(1.6 * n_levels**0.56))


class CategoryEmbedding(ModulePart, kind="category_embedding"):
    """Pass the numbers on, and map each trailing one-hot block to a vector of its own."""

    widths: Annotated[list[int], Key("widths")]
    n_outputs: Annotated[int, Key("n_outputs")]
    tables: Annotated[nn.ParameterList, Key("tables")]

    def __init__(self, n_inputs: int, level_counts: Sequence[int]) -> None:
        super().__init__()
        sizes = [embedding_size(n_levels) for n_levels in level_counts]
        self.widths = [n_inputs - sum(level_counts), *level_counts]
        self.n_outputs = self.widths[0] + sum(sizes)
        self.tables = nn.ParameterList(
            nn.init.orthogonal_(torch.empty(n_levels, size), gain=max(n_levels / size, 1) ** 0.5)
            for n_levels, size in zip(level_counts, sizes, strict=True)
        )

    def forward(self, units: Tensor) -> Tensor:
        """(n, n_inputs) -> (n, n_outputs)"""
        if not self.tables:
            return units
        numbers, *blocks = units.split(self.widths, dim=1)
        vectors = [block @ table for block, table in zip(blocks, self.tables, strict=True)]
        return torch.cat([numbers.to(vectors[0].dtype), *vectors], dim=1)


def embedded_mlp(level_counts: Sequence[int], sizes: Sequence[int], n_inputs: int) -> MLP:
    embedding = CategoryEmbedding(n_inputs, level_counts)
    return MLP(embedding, *MLP.of(embedding.n_outputs, sizes))
