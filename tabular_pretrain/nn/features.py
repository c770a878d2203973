"""From a trained encoder to the columns that `transform` returns."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .encoder import RowEncoder

# What the default penalties of LogisticRegression and Ridge suit, with a few hundred labels.
TOTAL_VARIANCE = 20.0
_WHITENING_POWER = 0.5


def whitening(centered: Tensor, power: float) -> Tensor:
    """(n, width) -> (width, rank): principal axes, each over its deviation to the `power`."""
    exact = centered.double()
    variances, axes = torch.linalg.eigh(exact.T @ exact / len(exact))
    variances, axes = variances.flip(0), axes.flip(1)
    kept = variances > 1e-6 * variances[:1]  # the rest is rounding error
    return (axes[:, kept] / variances[kept] ** (power / 2)).float()


class Features(nn.Module):
    """Blocks of features, centred and weighted on a sample of the pretraining rows.

    A frozen embedding drops directions of small variance, which a linear model may need. So with
    `passthrough="auto"` two linear blocks stand before it: the encoded inputs, and the numbers'
    principal components, partly whitened.
    """

    axes: Tensor
    center: Tensor
    scale: Tensor

    @torch.no_grad()
    def __init__(self, encoder: RowEncoder, sample: Tensor, passthrough: bool | str) -> None:
        super().__init__()
        self.passthrough = passthrough
        inputs = encoder.eval().inputs
        values = inputs(sample)[:, : inputs.n_values if passthrough == "auto" else 0]
        self.register_buffer("axes", whitening(values, _WHITENING_POWER))

        blocks = self._blocks(encoder, sample)
        shares = self._shares(encoder, list(blocks))
        scales = []
        self.names: list[str] = []
        for label, block in blocks.items():
            variance = float(block.var(0, correction=0).sum())
            share = shares[label] / sum(shares.values())
            scale = (TOTAL_VARIANCE * share / variance) ** 0.5 if variance > 1e-12 else 1.0
            is_as_encoded = label == "inputs" and passthrough != "auto"
            scales.append(block.new_full(block.shape[1:], 1.0 if is_as_encoded else scale))
            if label == "inputs":
                kept = self._input_units(encoder).tolist()
                self.names += [name for name, keep in zip(inputs.names, kept, strict=True) if keep]
            else:
                self.names += [f"{label}{position}" for position in range(block.shape[1])]
        self.register_buffer("center", torch.cat([block.mean(0) for block in blocks.values()]))
        self.register_buffer("scale", torch.cat(scales))

    def _input_units(self, encoder: RowEncoder) -> Tensor:
        inputs = encoder.inputs
        if self.passthrough != "auto":
            return ~inputs.is_bin
        # A number with no bins is already whole in the principal components.
        return torch.isin(inputs.sources, inputs.sources[inputs.n_values :])

    def _blocks(self, encoder: RowEncoder, rows: Tensor) -> dict[str, Tensor]:
        units = encoder.inputs(rows)
        blocks = {}
        if self.passthrough:
            blocks["inputs"] = units[:, self._input_units(encoder)]
        if self.passthrough == "auto":
            blocks["component"] = units[:, : encoder.inputs.n_values] @ self.axes
        *hidden, embedding = encoder.layers(units)
        if self.passthrough == "auto":
            if hidden:
                blocks["hidden"] = hidden[0]
            if embedding.shape[1] > 1:
                embedding = F.normalize(embedding)
        blocks["embedding"] = embedding
        return {label: block for label, block in blocks.items() if block.shape[1]}

    def _shares(self, encoder: RowEncoder, labels: list[str]) -> dict[str, float]:
        """Each block's share of the variance. A linear one counts for the columns it covers."""
        inputs = encoder.inputs
        covered = {
            "inputs": inputs.sources[self._input_units(encoder)],
            "component": inputs.sources[: inputs.n_values],
        }
        n_learned = len(set(labels) - set(covered))
        return {
            label: len(covered[label].unique()) / inputs.n_columns
            if label in covered
            else 1.4 / n_learned
            for label in labels
        }

    def forward(self, encoder: RowEncoder, rows: Tensor) -> Tensor:
        """(n, n_slots) -> (n, len(names))"""
        blocks = torch.cat(list(self._blocks(encoder, rows).values()), dim=1)
        return blocks.sub_(self.center).mul_(self.scale)
