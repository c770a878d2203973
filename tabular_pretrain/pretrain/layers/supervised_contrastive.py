"""The supervised contrastive loss."""

import torch
from torch import Tensor
from torch.nn import functional as F

_EXCLUDED = -1e4  # finite, so that a row with nothing to compare has no NaN gradient


def supervised_contrastive(
    projections: Tensor, labels: Tensor, weights: Tensor, temperature: float, denominator: str
) -> Tensor:
    """Mean over anchors of weight times the mean of -log(chance) of each row of the same class.

    Parameters
    ----------
    projections : (n, width)
    labels : (n,), negative for a row that takes no part
    weights : (n,)
    denominator : "all" for every other row, or "other_classes"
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
