"""The losses of the pretext tasks: InfoNCE, its supervised form, and reconstruction."""

import math
from typing import Annotated, Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ...support.parts import Key
from .inputs import InputEncoding
from .part import ModulePart

_LEAST_UNSHIFTED_TEMPERATURE = 0.02  # below it, exp(cosine / temperature) nears overflow
_EXCLUDED = -1e4  # a finite logit, so that a row with nothing to compare has no NaN gradient


def info_nce(projections: Tensor, temperature: float) -> Tensor:
    """Return the InfoNCE loss in SimCLR's form.

    It is the mean cross-entropy of finding each view's partner among all other views, by cosine.
    `projections` is (2n, width), and its rows i and i + n are views of the same row.
    """
    return _InfoNCE.apply(projections, temperature)


class _InfoNCE(torch.autograd.Function):
    """InfoNCE with a gradient written by hand, which is faster than autograd's.

    The gradient needs only P + Pᵀ of the softmax P, which is cheap since cosines are symmetric.
    """

    @staticmethod
    def forward(ctx: Any, projections: Tensor, temperature: float) -> Tensor:
        n_pairs = len(projections) // 2
        exact = projections.to(torch.promote_types(projections.dtype, torch.float32))
        lengths = torch.linalg.vector_norm(exact, dim=1, keepdim=True).clamp_(min=1e-12)
        directions = exact / lengths
        low_precision = directions.to(projections.dtype)
        # In bits, since a CPU takes half as long for a power of 2 as for a power of e.
        bits = (low_precision / (temperature * math.log(2))) @ low_precision.T
        bits.fill_diagonal_(-torch.inf)
        attraction = bits.diagonal(n_pairs).mean(dtype=exact.dtype) * math.log(2)
        if temperature >= _LEAST_UNSHIFTED_TEMPERATURE:
            totals = bits.exp2_().sum(1, keepdim=True, dtype=bits.dtype)
            repulsion, inverse = totals.to(exact.dtype).log().mean(), totals.reciprocal()
            symmetric_softmax = bits.mul_(inverse + inverse.T)
        else:
            logits = bits.to(exact.dtype) * math.log(2)
            repulsion, chances = logits.logsumexp(1).mean(), logits.softmax(1)
            symmetric_softmax = (chances + chances.T).to(low_precision.dtype)
        ctx.save_for_backward(symmetric_softmax, low_precision, directions, lengths)
        ctx.temperature = temperature
        return repulsion - attraction

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        symmetric_softmax, low_precision, directions, lengths = ctx.saved_tensors
        n_views = len(directions)
        gradient = (symmetric_softmax @ low_precision).to(directions.dtype)
        gradient.sub_(directions.roll(n_views // 2, 0), alpha=2)
        # The normalisation lets no gradient pass along the direction itself.
        gradient.addcmul_(directions, (gradient * directions).sum(1, keepdim=True), value=-1)
        return gradient.mul_(upstream[0] / (ctx.temperature * n_views) / lengths), None


def supervised_contrastive(
    projections: Tensor, labels: Tensor, weights: Tensor, temperature: float, denominator: str
) -> Tensor:
    """Return the supervised contrastive loss (SupCon), which draws each class together.

    Each row in turn is the anchor, and its loss is the mean cross-entropy of finding each other row
    of its class. The result is the mean of those losses, each multiplied by its weight.

    Parameters
    ----------
    projections : (n, width)
    labels : (n,), negative for a row that takes no part
    weights : (n,)
    denominator : the rows in the softmax, "all" for every other row or "other_classes"
    """
    directions = F.normalize(projections.to(weights.dtype))
    logits = ((directions / temperature) @ directions.T).to(weights.dtype)
    takes_part = labels >= 0
    others = (takes_part[:, None] & takes_part).fill_diagonal_(False)
    positives = others & (labels[:, None] == labels)
    rivals = others if denominator == "all" else others & ~positives

    n_positives = positives.sum(1)
    attraction = (logits * positives).sum(1) / n_positives.clamp(min=1)
    repulsion = torch.where(rivals, logits, _EXCLUDED).logsumexp(1)
    is_anchor = (n_positives > 0) & rivals.any(1)
    return (weights * is_anchor * (repulsion - attraction)).mean()


def relative_squared_error(decoded: Tensor, clean: Tensor, variance: Tensor | float) -> Tensor:
    """Return the mean squared error divided by the inputs' variance.

    A decoder that predicts the mean scores 1. `decoded` and `clean` are (n, n_units).
    """
    return F.mse_loss(decoded.to(clean.dtype), clean) / variance


def error_where_hidden(decoded: Tensor, clean: Tensor, hidden: Tensor, variance: Tensor) -> Tensor:
    """Return `relative_squared_error` over the units where `hidden`, (n, n_units), is 1."""
    residuals = (decoded.to(clean.dtype) - clean).flatten()
    return (residuals @ (residuals * hidden.flatten())) / (hidden.sum().clamp(min=1) * variance)


class ColumnReconstruction(ModulePart, kind="column_reconstruction"):
    """A loss of squared error for numbers and cross-entropy for categories.

    Each of the two is weighted by its share of the table's columns.
    """

    n_continuous: Annotated[int, Key("n_continuous")]
    variance: Annotated[float, Key("variance")]
    category_slots: Annotated[list[int], Key("category_slots")]
    category_share: Annotated[float, Key("category_share")]
    level_units: Annotated[Tensor, Key("level_units")]

    def __init__(self, inputs: InputEncoding) -> None:
        super().__init__()
        self.n_continuous = inputs.n_continuous
        self.variance = max(float(inputs.variances[: self.n_continuous].mean().nan_to_num()), 1e-12)
        slots, counts = inputs.slots[self.n_continuous :].unique_consecutive(return_counts=True)
        self.category_slots = slots.tolist()
        self.category_share = len(slots) / inputs.n_columns
        # (n_categories, most levels): the unit of each level, padded with a unit that cannot win.
        level = torch.arange(max(counts.tolist(), default=0))
        units = self.n_continuous + (counts.cumsum(0) - counts)[:, None] + level
        self.register_buffer("level_units", units.where(level < counts[:, None], inputs.n_units))

    def forward(self, decoded: Tensor, clean: Tensor, rows: Tensor) -> Tensor:
        """Return the loss. `decoded` and `clean` are (n, n_units), and `rows` is (n, n_slots)."""
        decoded, stop = decoded.to(clean.dtype), self.n_continuous
        loss = decoded.new_zeros(())
        if stop:
            error = relative_squared_error(decoded[:, :stop], clean[:, :stop], self.variance)
            loss = loss + (1 - self.category_share) * error
        if self.category_slots:
            padded = F.pad(decoded, (0, 1), value=_EXCLUDED)
            logits = padded.index_select(1, self.level_units.flatten())
            # Indexing by a list would copy it to the device, and wait for that, in every step.
            codes = torch.stack([rows[:, slot] for slot in self.category_slots], 1).long().flatten()
            entropy = F.cross_entropy(logits.view(len(codes), -1), codes, ignore_index=-1)
            loss = loss + self.category_share * entropy
        return loss
